/* The rows that each sample has once it is derived. Those of a derived level take a pass that
 * derives the view's samples. */
#include "base/hash.h"
#include "dataset/counts.h"
#include "derive/derive.h"
#include "sampler/setup/setup.h"

#define WHAT "to count the derived rows"

enum { RUN = 256 }; /* samples that the threads share at a time */

/* The pass reads only the fields that decide the rows, so it has a delivered schema of its own. */
typedef struct counter {
  const shd_setup *setup;
  shardeal_schema *wanted, *view;
  shd_provenance *from;
  shd_layout layout;
  shd_delivered delivered;
  shd_deriver *deriver;
  int threads;
  shd_buffer records, starts;
  shd_counting counting; /* a column for each derived level */
  bool seeks_cause;      /* of a sample's failure, and doesn't count */
} counter;

static int64_t sample_count(const shd_setup *setup) {
  return shd_dataset_source(setup->view)->extent.samples;
}

static shardeal_status open_counter(counter *self, shardeal_error *error) {
  const shd_delivered *all = &self->setup->delivered;
  shd_origin origin = all->origin;
  shardeal_status status = SHARDEAL_OK;
  const char **names =
      shd_allocate(2 * (int64_t)origin.view->field_count, sizeof *names, &status, error);
  self->from = shd_allocate(origin.view->field_count, sizeof *self->from, &status, error);
  int count = 0, held = 0;
  const char **stored_names = names ? names + origin.view->field_count : NULL;
  for (int f = 0; !status && names && f < origin.view->field_count; f++) {
    if (!all->fields[f].decides_rows) continue;
    names[count] = origin.view->fields[f].name;
    shd_provenance *own = &self->from[count++];
    *own = (shd_provenance){SHD_NONE, origin.from[f].assigned, .factor = origin.from[f].factor};
    if (!own->assigned)
      stored_names[own->stored = held++] =
          origin.layout->schema->fields[all->fields[f].stored].name;
  }
  if (!status) status = shd_schema_choose(origin.view, names, count, &self->view, error);
  if (!status) status = shd_schema_choose(origin.catalog, stored_names, held, &self->wanted, error);
  if (!status) status = shd_layout_init(&self->layout, self->wanted, error);
  origin = (shd_origin){&self->layout,   self->view,   self->from,         self->view,
                        origin.settings, origin.notes, .counts_only = true};
  if (!status) status = shd_delivered_open(&self->delivered, origin, error);
  self->threads = shd_cluster_threads(self->setup->cluster, origin.settings);
  free(names);
  return status;
}

static void close_counter(counter *self) {
  shd_deriver_close(self->deriver);
  shd_delivered_free(&self->delivered);
  shd_layout_free(&self->layout);
  free(self->from);
  shardeal_schema_destroy(self->wanted);
  shardeal_schema_destroy(self->view);
  shd_buffer_free(&self->records);
  shd_buffer_free(&self->starts);
}

/* It doesn't depend on the fields that the pass leaves alone, so samplers and statistics share. */
static uint64_t key_of(const counter *self) {
  uint64_t key = shd_hash(self->delivered.rows_key, shd_schema_hash(self->wanted));
  for (int f = 0; f < self->view->field_count; f++)
    if (self->from[f].assigned)
      key =
          shd_hash(shd_hash(key, shd_dataset_hash(self->setup->view)), self->view->fields[f].role);
  return key;
}

/* Derived levels come in the same order in both schemas. */
static shardeal_status count_run(counter *self, int64_t member, const shd_id *ids,
                                 const char *const *records, int64_t count, shardeal_error *error) {
  shd_share share = {.count = count, .ids = ids, .records = records};
  shd_derived derived;
  shardeal_status status = shd_derive(self->deriver, &share, self->threads, &derived, error);
  if (self->seeks_cause || (status && (status != SHARDEAL_ERROR_DATA || count > 1))) return status;
  int32_t *counts = shd_counts_of(&self->counting, member);
  for (int64_t i = 0; i < count; i++)
    for (int l = 0; l < self->delivered.schema->level_count; l++)
      if (self->delivered.levels[l].is_derived)
        *counts++ =
            status ? SHD_UNCOUNTABLE : (int32_t)shd_record_rows(derived.share.records[i], l);
  return SHARDEAL_OK;
}

static shardeal_status count_samples(void *context, shd_id first_id,
                                     const shardeal_samples *samples, shd_range members,
                                     shardeal_error *error) {
  counter *self = context;
  shardeal_status status = self->deriver ? SHARDEAL_OK
                                         : shd_deriver_open(&self->delivered, NULL, self->threads,
                                                            &self->deriver, error);
  char *packed = shd_buffer_reserve(&self->records, shd_packed_bytes(&self->layout, samples, NULL),
                                    1, &status, error);
  int64_t *starts =
      shd_buffer_reserve(&self->starts, samples->count, sizeof *starts, &status, error);
  if (status) return status;
  shd_pack_records(&self->layout, samples, NULL, packed, 0, starts);
  for (int64_t first = members.first; !status && first < members.end; first += RUN) {
    int64_t ids[RUN], count = shd_min(RUN, members.end - first);
    const char *records[RUN];
    shd_scan_ids(&self->counting.scan, first, count, ids);
    for (int64_t i = 0; i < count; i++) records[i] = packed + starts[ids[i] - first_id];
    status = count_run(self, first, ids, records, count, error);
    if (status == SHARDEAL_ERROR_DATA && !self->seeks_cause)
      for (int64_t i = status = 0; !status && i < count; i++)
        status = count_run(self, first + i, ids + i, records + i, 1, error);
  }
  return status;
}

static shd_member_scan scan_of(counter *self, const shd_view *view) {
  return (shd_member_scan){self->setup->view, view, self->wanted, count_samples, .context = self};
}

/* Fails as the view's first sample does that can't be derived. */
static shardeal_status check_view(counter *self, shardeal_error *error) {
  shd_team *job = &self->setup->cluster->job;
  shd_view own = shd_view_portion(&self->setup->view->view, job->rank, job->size);
  shd_id culprit = INT64_MAX;
  for (shd_view_scan scan = {.view = &own}; shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      if (self->counting.table[scan.ids[i]] < 0) culprit = shd_min(culprit, scan.ids[i]);
  shardeal_status status = shd_allreduce(job, SHARDEAL_OK, WHAT, &culprit, 1, MPI_MIN, error);
  if (status || culprit == INT64_MAX) return status;
  shd_view alone = shd_view_list(&culprit, 1);
  self->seeks_cause = true;
  self->counting.scan = scan_of(self, &alone);
  status = shd_scan_all(&self->counting.scan, status, error);
  if (status) return status;
  shardeal_fail(error, SHARDEAL_OK, "sample %" PRId64 " is sound, but was counted as faulty",
                culprit);
  return shd_distrust_counts(self->setup->view, error);
}

static shardeal_status count_derived_levels(shd_setup *setup, const shd_view *view,
                                            shardeal_error *error) {
  const shd_delivered *delivered = &setup->delivered;
  counter self = {.setup = setup};
  shardeal_status status = open_counter(&self, error);
  shd_counting *counting = &self.counting;
  *counting = (shd_counting){scan_of(&self, view), "edges", .key = status ? 0 : key_of(&self)};
  counting->scan.settings = setup->settings;
  counting->scan.name = "counting edges";
  for (int l = 0; l < delivered->schema->level_count; l++)
    counting->columns += delivered->levels[l].is_derived;
  status = shd_count(counting, status, error);
  if (!status && counting->has_uncountable) status = check_view(&self, error);
  for (int l = 0, column = 0; !status && l < delivered->schema->level_count; l++)
    if (delivered->levels[l].is_derived)
      setup->row_counts[l] = counting->table + column++ * sample_count(setup);
  close_counter(&self);
  return status;
}

shardeal_status shd_setup_count(shd_setup *setup, const shd_view *view, const char *level,
                                const int32_t **counts, shardeal_error *error) {
  int number = shardeal_schema_find_level(setup->delivered.schema, level);
  if (number < 0) return shd_count_stored(setup->view, view, level, 0, counts, error);
  const shd_delivered_level *delivered = &setup->delivered.levels[number];
  shardeal_status status = delivered->is_derived
                               ? count_derived_levels(setup, view, error)
                               : shd_count_stored(setup->view, view, level, delivered->most_rows,
                                                  &setup->row_counts[number], error);
  *counts = status ? NULL : setup->row_counts[number];
  return status;
}

shardeal_status shd_setup_row_counts(shd_setup *setup, const char *level, const int32_t **counts,
                                     shardeal_error *error) {
  int number = shardeal_schema_find_level(setup->delivered.schema, level);
  *counts = number < 0 ? NULL : setup->row_counts[number];
  return *counts ? SHARDEAL_OK : shd_setup_count(setup, &setup->view->view, level, counts, error);
}

shardeal_status shd_setup_all_row_counts(shd_setup *setup, shardeal_error *error) {
  const shardeal_schema *schema = setup->delivered.schema;
  const int32_t *counts;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < schema->level_count; l++)
    status = shd_setup_row_counts(setup, schema->levels[l], &counts, error);
  return status;
}
