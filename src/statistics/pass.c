/* The pass copies the view's samples out of what a scan brings, a short run at a time. */
#include "statistics/pass.h"

#include "base/hash.h"
#include "dataset/kept.h"
#include "dataset/tables.h"

#define RUN_BYTES (SHD_MIB / 2) /* stays in the cache until it is visited */

/* The numbers that an input's fields and level have in what is scanned, and its memory. */
typedef struct tap {
  int field, has, level;
  shd_buffer values, rows;
} tap;

typedef struct reader {
  const shd_pass *pass;
  const shd_sums *sums;
  shd_member_scan scan;
  shardeal_schema *wanted;
  tap *taps;
  shd_run_values *values;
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
  shd_buffer_free(&self->starts);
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
  for (int i = 0; !status && i < pass->input_count; i++)
    if (pass->inputs[i].values.field) status = gather(self, i, error);
  for (int l = 0; l < self->level_count; l++)
    for (int64_t i = 0; i < self->count; i++)
      self->rows[l][i] = self->samples->rows[l][self->ids[i] - self->first_id];
  shd_run run = {self->count, self->ids, self->values, self->rows};
  return status ? status : pass->visit(pass->context, &run, error);
}

static shardeal_status take_samples(void *context, shd_id first_id, const shardeal_samples *samples,
                                    shd_range members, shardeal_error *error) {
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
  for (int64_t first = members.first; !status && first < members.end; first += self->most) {
    self->count = shd_min(self->most, members.end - first);
    shd_scan_ids(&self->scan, first, self->count, self->ids);
    status = end_run(self, error);
  }
  return status;
}

static shardeal_status open_reader(reader *self, shardeal_dataset *dataset, shardeal_status status,
                                   shardeal_error *error) {
  if (!status) status = open_taps(self, dataset, error);
  self->scan = (shd_member_scan){dataset,
                                 &dataset->view,
                                 self->wanted,
                                 take_samples,
                                 self,
                                 self->pass->settings,
                                 .name = self->pass->name};
  return shd_match(&shd_dataset_cluster(dataset)->job, status, "the view",
                   shd_dataset_hash(dataset), error);
}

shardeal_status shd_pass_make(shardeal_dataset *dataset, shardeal_status status,
                              const shd_pass *pass, shardeal_error *error) {
  reader self = {.pass = pass};
  status = open_reader(&self, dataset, status, error);
  if (!status) status = shd_scan_all(&self.scan, status, error);
  close_reader(&self);
  return status;
}

static shardeal_status sum_piece(void *context, shd_range members, void *result,
                                 shardeal_error *error) {
  reader *self = context;
  const shd_sums *sums = self->sums;
  memset(sums->data, 0, (size_t)sums->bytes);
  shardeal_status status = sums->prepare ? sums->prepare(self->pass->context, error) : SHARDEAL_OK;
  status = shd_scan_run(&self->scan, status, members, error);
  status = sums->unite(self->pass->context, status, error);
  memmove(result, sums->data, (size_t)sums->bytes);
  return status;
}

static void merge_piece(void *context, void *into, const void *piece) {
  const reader *self = context;
  self->sums->merge(self->pass->context, into, piece);
}

shardeal_status shd_pass_keep(shardeal_dataset *dataset, shardeal_status status,
                              const shd_pass *pass, const shd_sums *sums, shardeal_error *error) {
  reader self = {.pass = pass, .sums = sums};
  status = open_reader(&self, dataset, status, error);
  shd_kept_pass kept = {sums->name,
                        sums->key,
                        &self.scan,
                        {sums->data, sums->bytes, .is_shared = false},
                        sum_piece,
                        &self,
                        .merge = sums->merge ? merge_piece : NULL};
  if (!status) kept.key = shd_hash(kept.key, shd_schema_hash(self.wanted));
  for (int i = 0; !status && i < pass->input_count; i++) {
    kept.key = shd_hash_whereabouts(kept.key, dataset, &pass->inputs[i].values);
    kept.key = shd_hash_whereabouts(kept.key, dataset, &pass->inputs[i].has);
  }
  status = shd_scan_close(&self.scan, shd_kept_pass_make(&kept, status, error));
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
