/* The pass scans the range of ids that the view spans, and copies the view's samples out of what
 * comes by, a short run at a time. A view that can be had by rising id says which those are. For
 * any other, such as a part of a split, a table has a bit for each id. */
#include "statistics/pass.h"

#include "dataset/tables.h"
#include "dataset/views.h"

#define WHAT "to read through a view"
#define RUN_BYTES (SHD_MIB / 2) /* stays in the cache until it is visited */

/* The numbers that an input's fields and level have in what is scanned, and its memory. */
typedef struct tap {
  int field, has, level;
  shd_buffer values, rows;
} tap;

typedef struct reader {
  const shd_pass *pass;
  shd_team *job;
  shardeal_schema *wanted;
  tap *taps;
  shd_run_values *values;
  shardeal_dataset *sorted; /* or else */
  shd_region bits;
  shd_range range;
  int64_t scanned;
  /* What is being scanned, and the run that is picked from it. */
  shd_id first_id;
  const shardeal_samples *samples;
  shd_buffer starts; /* of each sample's rows, a level after the other */
  int64_t count, most;
  shd_id ids[SHD_RUN];
  int level_count; /* whose rows are counted; they come first in `wanted` */
  int64_t (*rows)[SHD_RUN];
} reader;

shardeal_status shd_input_find(const shardeal_dataset *dataset, const char *name, shd_input *input,
                               shardeal_error *error) {
  *input = (shd_input){0};
  shardeal_status status = shd_dataset_find(dataset, name, &input->values, error);
  return status ? status : shd_dataset_find_flag(dataset, name, &input->has, error);
}

shardeal_status shd_input_find_number(const shardeal_dataset *dataset, const char *name,
                                      shd_input *input, shardeal_error *error) {
  shardeal_status status = shd_input_find(dataset, name, input, error);
  return status ? status : shd_check_one_number(input->values.field, error);
}

/* Has the scan read a field, unless it is in a table, and gives its number there. */
static shardeal_status want(reader *self, const shd_whereabouts *found, int *number,
                            shardeal_error *error) {
  *number = SHD_NONE;
  if (!found->field || found->assigned) return SHARDEAL_OK;
  *number = shardeal_schema_find_field(self->wanted, found->field->name);
  if (*number >= 0) return SHARDEAL_OK;
  *number = self->wanted->field_count;
  return shd_schema_adopt(self->wanted, found->schema, (int)(found->field - found->schema->fields),
                          NULL, error);
}

static shardeal_status open_taps(reader *self, const shardeal_dataset *dataset,
                                 shardeal_error *error) {
  const shd_pass *pass = self->pass;
  shardeal_status status = shardeal_schema_create(&self->wanted, error);
  self->level_count = pass->counts_rows ? dataset->schema->level_count : 0;
  for (int l = 0; !status && l < self->level_count; l++)
    status = shardeal_schema_add_level(self->wanted, dataset->schema->levels[l], error);
  self->rows = shd_allocate(self->level_count, sizeof *self->rows, &status, error);
  self->taps = shd_allocate(pass->input_count, sizeof *self->taps, &status, error);
  self->values = shd_allocate(pass->input_count, sizeof *self->values, &status, error);
  for (int i = 0; !status && i < pass->input_count; i++) {
    tap *own = &self->taps[i];
    status = want(self, &pass->inputs[i].values, &own->field, error);
    if (!status) status = want(self, &pass->inputs[i].has, &own->has, error);
    own->level =
        status || own->field < 0 ? SHARDEAL_PER_SAMPLE : self->wanted->fields[own->field].level;
  }
  if (!status)
    self->most = shd_clamp(
        RUN_BYTES / shd_source_mean_bytes(shd_dataset_source(dataset), self->wanted), 1, SHD_RUN);
  return status;
}

static void close_reader(reader *self) {
  for (int i = 0; self->taps && i < self->pass->input_count; i++) {
    shd_buffer_free(&self->taps[i].values);
    shd_buffer_free(&self->taps[i].rows);
  }
  free(self->taps);
  free(self->rows);
  free(self->values);
  shardeal_schema_destroy(self->wanted);
  shardeal_dataset_close(self->sorted);
  shd_region_free(&self->bits);
  shd_buffer_free(&self->starts);
}

static shardeal_status mark_ids(reader *self, shardeal_dataset *dataset, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shardeal_status status =
      shd_table_open(cluster, SHARDEAL_OK, shd_dataset_source(dataset)->extent.samples / 8 + 1, 1,
                     &self->bits, shd_dataset_notes(dataset), error);
  if (status) return status;
  atomic_uchar *bits = (atomic_uchar *)(void *)self->bits.data;
  shd_view own = shd_view_portion(&dataset->view, self->job->rank, self->job->size);
  int64_t ends[] = {-SHD_MAX_SAMPLES, 0}; /* the first is negated, so both are maxima */
  for (shd_view_scan scan = {.view = &own}; shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++) {
      shd_id id = scan.ids[i];
      atomic_fetch_or_explicit(&bits[id / 8], (unsigned char)(1 << id % 8), memory_order_relaxed);
      ends[0] = shd_max(ends[0], -id);
      ends[1] = shd_max(ends[1], id + 1);
    }
  status = shd_table_merge(cluster, status, &self->bits, error);
  status = shd_allreduce(self->job, status, WHAT, ends, 2, MPI_MAX, error);
  self->range = (shd_range){-ends[0], ends[1]};
  return status;
}

static shardeal_status find_members(reader *self, shardeal_dataset *dataset,
                                    shardeal_error *error) {
  const shd_view *view = &dataset->view;
  if (!view->ascends && !view->lists_ids) return mark_ids(self, dataset, error);
  shardeal_status status = shd_dataset_sorted(dataset, &self->sorted, error);
  if (status) return status;
  shd_view_ids(&self->sorted->view, 0, 1, &self->range.first);
  shd_view_ids(&self->sorted->view, view->size - 1, 1, &self->range.end);
  self->range.end++;
  return SHARDEAL_OK;
}

/* A field's values from those of the first scanned sample on. */
static const char *scanned_values(const reader *self, const shd_whereabouts *found, int number) {
  if (found->assigned) return found->assigned + self->first_id * shd_field_row_bytes(found->field);
  return found->field ? self->samples->fields[number] : NULL;
}

static shardeal_status gather(reader *self, int input, shardeal_error *error) {
  const shd_input *asked = &self->pass->inputs[input];
  tap *own = &self->taps[input];
  const char *from = scanned_values(self, &asked->values, own->field);
  const char *has = scanned_values(self, &asked->has, own->has);
  shardeal_status status = SHARDEAL_OK;
  int64_t *rows = shd_buffer_reserve(&own->rows, self->count, sizeof *rows, &status, error);
  int64_t all = 0, kept = 0, size = shd_field_row_bytes(asked->values.field);
  for (int64_t i = 0; rows && i < self->count; i++) {
    int64_t at = self->ids[i] - self->first_id;
    all += rows[i] = shd_sample_rows(self->samples, own->level, at);
    if (has && !has[at]) rows[i] = 0;
    kept += rows[i];
  }
  char *to = shd_buffer_reserve(&own->values, kept, (size_t)size, &status, error);
  if (!rows || !to) return status;
  int64_t elements = asked->values.field->row_elements;
  self->values[input] = (shd_run_values){to, kept * elements, (all - kept) * elements, rows};
  const int64_t *starts = self->starts.data;
  for (int64_t i = 0; i < self->count; to += rows[i++] * size) {
    int64_t at = self->ids[i] - self->first_id;
    if (own->level != SHARDEAL_PER_SAMPLE) at = starts[own->level * self->samples->count + at];
    if (rows[i] * size > 0) memcpy(to, from + at * size, (size_t)(rows[i] * size));
  }
  if (asked->values.factor == 0) return SHARDEAL_OK;
  return shardeal_scale(own->values.data, own->values.data, asked->values.field->type,
                        kept * elements, asked->values.factor, error);
}

static shardeal_status end_run(reader *self, shardeal_error *error) {
  const shd_pass *pass = self->pass;
  shardeal_status status = SHARDEAL_OK;
  if (self->count == 0) return status;
  for (int i = 0; !status && i < pass->input_count; i++)
    if (pass->inputs[i].values.field) status = gather(self, i, error);
  for (int l = 0; l < self->level_count; l++)
    for (int64_t i = 0; i < self->count; i++)
      self->rows[l][i] = self->samples->rows[l][self->ids[i] - self->first_id];
  shd_run run = {self->count, self->ids, self->values, self->rows};
  if (!status) status = pass->visit(pass->context, &run, error);
  self->count = 0;
  return status;
}

static shardeal_status pick(reader *self, shd_id id, shardeal_error *error) {
  self->ids[self->count++] = id;
  return self->count == self->most ? end_run(self, error) : SHARDEAL_OK;
}

static shardeal_status pick_members(reader *self, shd_id first, shd_id end, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (self->sorted) {
    const shd_view *view = &self->sorted->view;
    int64_t place = shd_view_count_below(view, first);
    shd_view here = shd_view_slice(view, place, shd_view_count_below(view, end) - place, 1);
    for (shd_view_scan scan = {.view = &here}; !status && shd_view_next(&scan);)
      for (int64_t i = 0; !status && i < scan.count; i++) status = pick(self, scan.ids[i], error);
  } else {
    for (shd_id id = first; !status && id < end; id++)
      if (shd_has_bit((const uint8_t *)self->bits.data, id)) status = pick(self, id, error);
  }
  return status ? status : end_run(self, error);
}

static void report_progress(const reader *self, double fraction) {
  const shd_settings *settings = self->pass->settings;
  if (settings && settings->progress && self->job->rank == 0)
    settings->progress(settings->progress_context, self->pass->name, fraction);
}

static shardeal_status take_samples(void *context, shd_id first_id, const shardeal_samples *samples,
                                    shardeal_error *error) {
  reader *self = context;
  self->first_id = first_id;
  self->samples = samples;
  int levels = self->wanted->level_count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts =
      shd_buffer_reserve(&self->starts, levels * samples->count, sizeof *starts, &status, error);
  for (int l = 0; starts && l < levels; l++)
    for (int64_t i = 0, start = 0; i < samples->count; start += samples->rows[l][i++])
      *starts++ = start;
  if (!status) status = pick_members(self, first_id, first_id + samples->count, error);
  self->scanned += samples->count;
  double fraction =
      (double)self->scanned * self->job->size / (double)(self->range.end - self->range.first);
  if (fraction < 1) report_progress(self, fraction);
  return status;
}

shardeal_status shd_pass_make(shardeal_dataset *dataset, shardeal_status status,
                              const shd_pass *pass, shardeal_error *error) {
  reader self = {.pass = pass, .job = &shd_dataset_cluster(dataset)->job};
  if (!status) status = open_taps(&self, dataset, error);
  status = shd_match(self.job, status, "the view", shd_dataset_hash(dataset), error);
  if (!status && dataset->view.size > 0) {
    status = find_members(&self, dataset, error);
    status = shd_dataset_scan_range(dataset, status, self.range, self.wanted,
                                    (shd_visitor){take_samples, &self}, error);
  }
  if (!status) report_progress(&self, 1);
  close_reader(&self);
  return status;
}

shardeal_status shd_merge_ranks(shd_team *job, shardeal_status status, void *items, int64_t count,
                                size_t size, void (*merge)(void *into, const void *other),
                                shardeal_error *error) {
  const char *what = "to merge the ranks' sums";
  int64_t most = shd_clamp(SHD_MIB / (int64_t)size / job->size, 1, shd_max(count, 1));
  char *all = shd_allocate(most * job->size, size, &status, error);
  status = shd_agree(job, status, what, error);
  for (int64_t first = 0; !status && first < count; first += most) {
    size_t bytes = (size_t)shd_min(most, count - first) * size;
    char *own = (char *)items + (size_t)first * size;
    status = shd_allgather(job, status, what, (int64_t *)(void *)own,
                           (int)(bytes / sizeof(int64_t)), (int64_t *)(void *)all, error);
    memset(own, 0, bytes);
    for (size_t r = 0; !status && r < (size_t)job->size; r++)
      for (size_t at = 0; at < bytes; at += size) merge(own + at, all + r * bytes + at);
  }
  free(all);
  return status;
}
