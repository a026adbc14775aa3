/* Holding a view's samples in the store that all views of its data set share. */
#pragma once

#include "dataset/sizes.h"
#include "store/filling.h"

/* What holding a view would take. */
typedef struct shd_holding {
  shardeal_dataset *view;
  shd_access access;
  bool is_small;  /* one read brings the whole data set */
  bool is_whole;  /* all of the data set is held with it */
  bool is_shared; /* with the other workers of this host */
  bool is_held;   /* already, on all ranks */
  int64_t bytes;  /* that it takes in a store with one shard */
  /* Of some of its samples, scaled up to all. It has no levels if the data set is small, or can't
   * be read by one rank alone. */
  shd_row_survey sample;
} shd_holding;

/* Collective and agreed, like all that follows. Finds out whether a filling has completed the
 * store, so that passes can use it. */
shardeal_status shd_dataset_notice_store(shardeal_dataset *dataset, shardeal_error *error);

/* `is_worker` says so where the environment may not. Free the sample's levels also after a failure.
 */
shardeal_status shd_holding_open(shd_holding *holding, shardeal_dataset *view, bool is_worker,
                                 shardeal_error *error);

/* Local. What a rank still needs to load one of `shards` shards, and later to hold it beside
 * `buffers`. `survey` is of single samples. */
int64_t shd_holding_estimate(const shd_holding *holding, const shd_row_survey *survey, int shards,
                             int64_t buffers);

/* Local. Whether that fits. If not, the message says what to do. */
shardeal_status shd_holding_check(const shd_holding *holding, int64_t need, shd_room room,
                                  shardeal_error *error);

/* Prepares the task of filling the store with the view, by at most `room` bytes a rank. */
shardeal_status shd_holding_prepare(const shd_holding *holding, int64_t room,
                                    shd_filling_task *task, shardeal_error *error);

/* The same, and does it now. */
shardeal_status shd_holding_load(const shd_holding *holding, int64_t room, shd_filling_task *task,
                                 shardeal_error *error);

/* Local. That task, for a view that is held. */
shd_filling_task shd_holding_task(const shd_holding *holding);
