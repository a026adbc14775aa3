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

static int64_t largest_sample(const shardeal_dataset *dataset, const shd_row_survey *survey) {
  int64_t rows[SHARDEAL_MAX_LEVELS];
  for (int l = 0; l < survey->level_count; l++) rows[l] = survey->levels[l].largest;
  return shd_stored_bytes(shd_dataset_layout(dataset)->schema, 1, rows);
}

int64_t shd_slab_estimate(const shardeal_dataset *dataset, const shd_row_survey *survey) {
  return shd_max(shd_dataset_source(dataset)->slab_bytes, largest_sample(dataset, survey));
}

/* A sample is not cut, so a shard may pass the mean by the largest one. */
int64_t shd_store_estimate(const shardeal_dataset *dataset, const shd_row_survey *survey,
                           int shards, int64_t buffers) {
  const shd_source *source = shd_dataset_source(dataset);
  const shd_layout *layout = shd_dataset_layout(dataset);
  int64_t rows[SHARDEAL_MAX_LEVELS];
  shd_rows_by_name(source->catalog, source->extent.rows, layout->schema, rows);
  int64_t samples = source->extent.samples, all = shd_shard_bytes(layout, samples, rows, false);
  int64_t shard =
      shd_min(all, shd_add(shd_divide_up(all, shards), largest_sample(dataset, survey)));
  int64_t slab = shd_min(shard, shd_slab_estimate(dataset, survey));
  if (!shd_dataset_spills(dataset)) return shd_add(shard, shd_max(buffers, slab));
  /* A slab is read, and packed beside that. */
  return shd_add(shd_divide_up(shd_shard_bytes(layout, samples, rows, true), shards),
                 shd_max(buffers, shd_multiply(2, slab)));
}
