/* Filling: a rank adds a view's samples to its shard of a store that grows. All of it is local.
 *
 * It goes piece by piece through the shard's ids, and passes over the samples that are there. A
 * piece is claimed while it is read, so workers that share a store divide the work, and a claim
 * ends with its process. The ledger then lists the view as complete. */
#pragma once

#include "base/offsets.h"
#include "plan/view.h"
#include "store/store.h"

#include <pthread.h>

/* All of it outlives the filling. */
typedef struct shd_filling_task {
  shd_store *store;
  int shard;
  const shd_source *source;
  const shd_layout *layout;
  const shd_view *view; /* NULL for all samples */
  shd_offsets reach;
  int64_t most_bytes; /* that the shard may grow by */
} shd_filling_task;

/* Whether a shard on this host has all its samples of the task's view. */
bool shd_shard_has_view(const shd_filling_task *task, int shard);

/* Whether any rank can read this sample from this host's memory. */
bool shd_store_has_sample(const shd_store *store, shd_id id);

/* On the caller's thread. */
shardeal_status shd_fill(const shd_filling_task *task, shardeal_error *error);

/* On a thread of its own, for a source with direct access. Starts out zeroed but for the task. */
typedef struct shd_filling {
  shd_filling_task task;
  pthread_t thread;
  atomic_bool was_started, is_cancelled, has_failed;
  bool has_thread;
  shd_failure failure;
} shd_filling;

/* Only the first call counts. */
void shd_filling_start(shd_filling *filling);

/* Fails if the filling has met a fault in the files. Want of memory only ends it. */
shardeal_status shd_filling_check(shd_filling *filling, shardeal_error *error);

/* Ends it. What it has added stays. */
void shd_filling_stop(shd_filling *filling);
