/* How large a data set's samples are. */
#pragma once

#include "dataset/room.h"
#include "plan/histogram.h"

/* The rows on each level in runs of neighbouring samples. The caller frees `levels`. */
typedef struct shd_row_survey {
  int level_count;
  int64_t run; /* samples */
  shd_histogram *levels;
  /* The run that is being added up. */
  int64_t samples, rows[SHARDEAL_MAX_LEVELS];
} shd_row_survey;

/* Local. Each rank starts a survey, and adds its own samples in order. */
shardeal_status shd_survey_start(shd_row_survey *survey, int level_count, int64_t run,
                                 shardeal_error *error);
void shd_survey_add(shd_row_survey *survey, const int64_t *rows, double chance);

/* Collective and agreed. Gives every rank the survey of all. */
shardeal_status shd_survey_finish(shd_row_survey *survey, shd_team *job, shardeal_status status,
                                  shardeal_error *error);

/* Collective and agreed. All three, for the whole data set and the levels of its records. */
shardeal_status shd_dataset_survey_rows(shardeal_dataset *dataset, int64_t run,
                                        shd_row_survey *survey, shardeal_error *error);

/* Collective and agreed. The same from a thousand samples of a view, whatever its size, and their
 * mean rows. It needs a source that a rank can read alone. */
shardeal_status shd_dataset_sample_rows(shardeal_dataset *dataset, shd_row_survey *survey,
                                        int64_t *mean_rows, shardeal_error *error);

/* By a survey of single samples: the bytes of the largest, and what reading takes at a time. */
int64_t shd_largest_sample(const shardeal_dataset *dataset, const shd_row_survey *survey);
int64_t shd_slab_estimate(const shardeal_dataset *dataset, const shd_row_survey *survey);
