/* Steering when a run changes over from the files to the store. For tests that see src. */
#pragma once

#include "dataset/root.h"
#include "sampler/sampler.h"
#include "trace.h"

/* Makes one read bring a few samples, so that a tiny data set behaves like a large one. */
static inline void read_in_small_slabs(shardeal_dataset *dataset) {
  dataset->root->source->slab_bytes = 200;
}

/* A filling adds nothing while the store is claimed. */
static inline void claim_store(shardeal_dataset *dataset, bool is_claimed) {
  dataset->root->store.is_claimed = is_claimed;
}

/* After a sampler's first batch. */
static inline void await_filling(shardeal_sampler *sampler) {
  const shd_filling_task *task = &sampler->supply.filling.task;
  while (sampler->supply.way == SHD_WHILE_FILLING && !shd_shard_has_view(task, task->shard))
    sleep_for(1e-4);
}
