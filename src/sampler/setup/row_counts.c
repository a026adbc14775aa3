/* The rows that each sample has once it is derived. Those of a derived level take a pass that
 * derives every sample, and the data set keeps them for its other samplers. */
#include "base/hash.h"
#include "dataset/tables.h"
#include "derive/derive.h"
#include "sampler/setup/setup.h"

#define WHAT "to count the derived rows"

enum { RUN = 256 };            /* samples that the threads share at a time */
#define CANNOT_BE_DERIVED (-1) /* in the table. It matters only to a view that has the sample */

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
  shd_region *table; /* a column for each derived level; NULL while a failure's cause is sought */
  shd_id culprit;    /* then */
  int64_t done;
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
  if (!status)
    status = shd_deriver_open(&self->delivered, NULL, self->threads, &self->deriver, error);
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

/* `records` is NULL for samples that can't be derived. Derived levels come in the same order in
 * both schemas. */
static void note_rows(counter *self, const shd_id *ids, const char *const *records, int64_t count) {
  int32_t *column = (int32_t *)(void *)self->table->data;
  for (int l = 0; l < self->delivered.schema->level_count; l++) {
    if (!self->delivered.levels[l].is_derived) continue;
    for (int64_t i = 0; i < count; i++)
      column[ids[i]] = records ? (int32_t)shd_record_rows(records[i], l) : CANNOT_BE_DERIVED;
    column += sample_count(self->setup);
  }
}

static shardeal_status count_run(counter *self, const shd_id *ids, const char *const *records,
                                 int64_t count, shardeal_error *error) {
  shd_share share = {.count = count, .ids = ids, .records = records};
  shd_derived derived;
  shardeal_status status = shd_derive(self->deriver, &share, self->threads, &derived, error);
  if (!self->table || (status && status != SHARDEAL_ERROR_DATA)) return status;
  if (!status || count == 1) note_rows(self, ids, status ? NULL : derived.share.records, count);
  return count == 1 ? SHARDEAL_OK : status;
}

static void report_progress(const counter *self, double fraction) {
  const shd_settings *settings = self->setup->settings;
  if (settings->progress && self->table && self->setup->cluster->job.rank == 0)
    settings->progress(settings->progress_context, "counting edges", fraction);
}

static shardeal_status count_samples(void *context, shd_id first_id,
                                     const shardeal_samples *samples, shardeal_error *error) {
  counter *self = context;
  shardeal_status status = SHARDEAL_OK;
  char *packed = shd_buffer_reserve(&self->records, shd_packed_bytes(&self->layout, samples), 1,
                                    &status, error);
  int64_t *starts =
      shd_buffer_reserve(&self->starts, samples->count, sizeof *starts, &status, error);
  if (status) return status;
  shd_pack_records(&self->layout, samples, packed, 0, starts);
  for (int64_t first = 0; !status && first < samples->count; first += RUN) {
    shd_id ids[RUN];
    const char *records[RUN];
    int64_t count = 0;
    for (int64_t i = first; i < shd_min(first + RUN, samples->count); i++) {
      ids[count] = first_id + i;
      records[count] = packed + starts[i];
      count += self->table || first_id + i == self->culprit;
    }
    status = count_run(self, ids, records, count, error);
    if (status == SHARDEAL_ERROR_DATA && self->table)
      for (int64_t i = status = 0; !status && i < count; i++)
        status = count_run(self, ids + i, records + i, 1, error);
    self->done += count;
    double fraction =
        (double)self->done * self->setup->cluster->job.size / (double)sample_count(self->setup);
    if (fraction < 1) report_progress(self, fraction);
  }
  return status;
}

/* With a table, fills it in. Without, fails as the culprit does. */
static shardeal_status run_pass(shd_setup *setup, shardeal_status status, int columns,
                                shd_region *table, shd_id culprit, shardeal_error *error) {
  counter self = {.setup = setup, .table = table, .culprit = culprit};
  shd_visitor visitor = {count_samples, &self};
  if (!status) status = open_counter(&self, error);
  status = table ? shd_dataset_tabulate(setup->view, status, self.wanted,
                                        (size_t)columns * sizeof(int32_t), table, visitor, error)
                 : shd_dataset_scan(setup->view, status, self.wanted, visitor, error);
  if (!status) report_progress(&self, 1);
  close_counter(&self);
  return status;
}

static shardeal_status check_view(shd_setup *setup, const int32_t *counts, shardeal_error *error) {
  shd_team *job = &setup->cluster->job;
  shd_view own = shd_view_portion(&setup->view->view, job->rank, job->size);
  shd_id culprit = INT64_MAX;
  for (shd_view_scan scan = {.view = &own}; shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      if (counts[scan.ids[i]] == CANNOT_BE_DERIVED) culprit = shd_min(culprit, scan.ids[i]);
  shardeal_status status = shd_allreduce(job, SHARDEAL_OK, WHAT, &culprit, 1, MPI_MIN, error);
  return status || culprit == INT64_MAX ? status : run_pass(setup, status, 0, NULL, culprit, error);
}

static shardeal_status count_derived_levels(shd_setup *setup, shardeal_error *error) {
  const shd_delivered *delivered = &setup->delivered;
  int columns = 0;
  for (int l = 0; l < delivered->schema->level_count; l++)
    columns += delivered->levels[l].is_derived;
  shardeal_status status = SHARDEAL_OK;
  uint64_t key = delivered->rows_key;
  for (int f = 0; f < setup->view->schema->field_count; f++)
    if (delivered->fields[f].decides_rows && setup->view->from[f].assigned)
      key = shd_hash(key, shd_dataset_hash(setup->view));
  shd_region *table = shd_dataset_kept_table(setup->view, key, &status, error);
  status = shd_agree(&setup->cluster->job, status, WHAT, error);
  if (!status && !table->data) status = run_pass(setup, status, columns, table, 0, error);
  if (!status) status = check_view(setup, (const int32_t *)(void *)table->data, error);
  for (int l = 0, column = 0; !status && l < delivered->schema->level_count; l++)
    if (delivered->levels[l].is_derived)
      setup->row_counts[l] = (const int32_t *)(void *)table->data + column++ * sample_count(setup);
  return status;
}

static shardeal_status crop_counts(shd_setup *setup, const shd_delivered_level *level,
                                   const int32_t **counts, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  uint64_t key = shd_hash(shd_hash(shd_hash_text(0, "crop"), (uint64_t)level->stored),
                          (uint64_t)level->most_rows);
  shd_region *table = shd_dataset_kept_table(setup->view, key, &status, error);
  status = shd_agree(&setup->cluster->job, status, WHAT, error);
  if (!status && !table->data) {
    status = shd_dataset_open_table(setup->view, status, sizeof(int32_t), table, error);
    for (shd_id id = 0;
         !status && shd_table_is_mine(setup->cluster, table) && id < sample_count(setup); id++)
      ((int32_t *)(void *)table->data)[id] = (int32_t)shd_cropped_rows(level, (*counts)[id]);
    status = shd_region_publish(setup->cluster, status, WHAT, error);
    if (status) shd_region_free(table);
  }
  *counts = status ? NULL : (const int32_t *)(void *)table->data;
  return status;
}

shardeal_status shd_setup_row_counts(shd_setup *setup, const char *level, const int32_t **counts,
                                     shardeal_error *error) {
  int number = shardeal_schema_find_level(setup->delivered.schema, level);
  if (number < 0) return shardeal_dataset_row_counts(setup->view, level, counts, error);
  shardeal_status status = SHARDEAL_OK;
  const shd_delivered_level *delivered = &setup->delivered.levels[number];
  if (!setup->row_counts[number]) {
    status = delivered->is_derived ? count_derived_levels(setup, error)
                                   : shardeal_dataset_row_counts(setup->view, level,
                                                                 &setup->row_counts[number], error);
    if (!status && delivered->most_rows)
      status = crop_counts(setup, delivered, &setup->row_counts[number], error);
  }
  *counts = setup->row_counts[number];
  return status;
}

shardeal_status shd_setup_all_row_counts(shd_setup *setup, shardeal_error *error) {
  const shardeal_schema *schema = setup->delivered.schema;
  const int32_t *counts;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < schema->level_count; l++)
    status = shd_setup_row_counts(setup, schema->levels[l], &counts, error);
  return status;
}
