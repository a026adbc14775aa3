#include "dataset/sizes.h"

#include "dataset/tables.h"

#define WHAT "to survey the samples' sizes"

shardeal_status shd_survey_start(shd_row_survey *survey, int level_count, int64_t run,
                                 shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  free(survey->levels);
  *survey = (shd_row_survey){.level_count = level_count, .run = run};
  survey->levels = shd_allocate(level_count, sizeof *survey->levels, &status, error);
  return status;
}

static void end_run(shd_row_survey *survey, double chance) {
  for (int l = 0; l < survey->level_count; l++) {
    shd_histogram_add(&survey->levels[l], survey->rows[l], chance);
    survey->rows[l] = 0;
  }
  survey->samples = 0;
}

void shd_survey_add(shd_row_survey *survey, const int64_t *rows, double chance) {
  for (int l = 0; l < survey->level_count; l++) survey->rows[l] += rows[l];
  if (++survey->samples == survey->run) end_run(survey, chance);
}

shardeal_status shd_survey_finish(shd_row_survey *survey, shd_team *job, shardeal_status status,
                                  shardeal_error *error) {
  status = shd_agree(job, status, WHAT, error);
  if (!status && survey->samples > 0) end_run(survey, 1);
  for (int l = 0; !status && l < survey->level_count; l++) {
    shd_histogram *level = &survey->levels[l];
    status =
        shd_reduce(job, status, WHAT, level->buckets, MPI_DOUBLE, 2 * SHD_BUCKETS, MPI_SUM, error);
    status = shd_allreduce(job, status, WHAT, &level->largest, 1, MPI_MAX, error);
  }
  return status;
}

static shardeal_status add_samples(void *context, shd_id first_id, const shardeal_samples *samples,
                                   shardeal_error *error) {
  (void)first_id;
  (void)error;
  shd_row_survey *survey = context;
  for (int64_t i = 0, rows[SHARDEAL_MAX_LEVELS]; i < samples->count; i++) {
    for (int l = 0; l < survey->level_count; l++) rows[l] = samples->rows[l][i];
    shd_survey_add(survey, rows, 1);
  }
  return SHARDEAL_OK;
}

shardeal_status shd_dataset_survey_rows(shardeal_dataset *dataset, int64_t run,
                                        shd_row_survey *survey, shardeal_error *error) {
  shardeal_schema levels = *shd_dataset_layout(dataset)->schema;
  levels.field_count = 0;
  shardeal_status status = shd_survey_start(survey, levels.level_count, run, error);
  if (levels.level_count > 0)
    status = shd_dataset_scan(dataset, status, &levels, (shd_visitor){add_samples, survey}, error);
  return shd_survey_finish(survey, &shd_dataset_cluster(dataset)->job, status, error);
}

/* Some runs of a view's places, and the rows that they have. */
typedef struct probe {
  shd_row_survey *survey;
  int64_t sums[SHARDEAL_MAX_LEVELS];
} probe;

static shardeal_status add_probed(void *context, shd_id first_id, const shardeal_samples *samples,
                                  shardeal_error *error) {
  probe *self = context;
  for (int l = 0; l < self->survey->level_count; l++) self->sums[l] += shd_samples_rows(samples, l);
  return add_samples(self->survey, first_id, samples, error);
}

enum { RUNS = 32, PROBED = RUNS * 32 };

/* Lists this rank's share of the probed samples, and returns how many ranges they make. */
static int64_t list_probed(const shd_view *view, const shd_team *job, shd_range *ranges) {
  int64_t all = shd_min(view->size, PROBED), count = 0, found = 0;
  shd_id ids[PROBED];
  for (int run = job->rank; run < RUNS; run += job->size) {
    int64_t before = shd_portion(all, run, RUNS), length = shd_portion(all, run + 1, RUNS) - before;
    shd_view_ids(view, before + shd_portion(view->size - all, run, RUNS - 1), length, ids + count);
    count += length;
  }
  qsort(ids, (size_t)count, sizeof *ids, shd_compare_int64);
  for (int64_t i = 0; i < count; i++) {
    if (found == 0 || ranges[found - 1].end != ids[i]) ranges[found++].first = ids[i];
    ranges[found - 1].end = ids[i] + 1;
  }
  return found;
}

shardeal_status shd_dataset_sample_rows(shardeal_dataset *dataset, shd_row_survey *survey,
                                        int64_t *mean_rows, shardeal_error *error) {
  const shd_source *source = shd_dataset_source(dataset);
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  shardeal_schema levels = *shd_dataset_layout(dataset)->schema;
  levels.field_count = 0;
  probe own = {.survey = survey};
  shd_range ranges[PROBED];
  int64_t count = levels.level_count ? list_probed(&dataset->view, job, ranges) : 0;
  shd_reading *reading = NULL;
  shardeal_status status = shd_survey_start(survey, levels.level_count, 1, error);
  if (!status && count) status = source->start_reading(source, &levels, &reading, error);
  if (reading)
    status = reading->read(reading, ranges, count, (shd_visitor){add_probed, &own}, error);
  if (reading) reading->close(reading);
  status = shd_survey_finish(survey, job, status, error);
  status = shd_allreduce(job, status, WHAT, own.sums, levels.level_count, MPI_SUM, error);
  int64_t probed = shd_clamp(dataset->view.size, 1, PROBED);
  for (int l = 0; !status && l < levels.level_count; l++) {
    mean_rows[l] = shd_divide_up(own.sums[l], probed);
    for (int b = 0; b < SHD_BUCKETS; b++)
      survey->levels[l].buckets[b].samples *= (double)dataset->view.size / (double)probed;
  }
  return status;
}

int64_t shd_largest_sample(const shardeal_dataset *dataset, const shd_row_survey *survey) {
  int64_t rows[SHARDEAL_MAX_LEVELS];
  for (int l = 0; l < survey->level_count; l++) rows[l] = survey->levels[l].largest;
  return shd_stored_bytes(shd_dataset_layout(dataset)->schema, 1, rows);
}

int64_t shd_slab_estimate(const shardeal_dataset *dataset, const shd_row_survey *survey) {
  return shd_max(shd_dataset_source(dataset)->slab_bytes, shd_largest_sample(dataset, survey));
}
