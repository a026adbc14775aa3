/* The pipeline: fetch a bundle, build its batches, vote on them, deliver them.
 *
 * It is a state machine that never blocks, with two jobs. *Driving* advances the feed, the transfer
 * and the vote, and so calls MPI. *Building* derives and collates. A background thread does the
 * building, and the driving too where MPI's thread level and the feed allow. The caller does both
 * while it waits. No rank gets a batch before the vote on it, so all ranks get it or all get the
 * same status. */
#pragma once

#include "cluster/vote.h"
#include "sampler/feed/feed.h"
#include "sampler/setup/footprint.h"

/* All of it outlives the pipeline. */
typedef struct shd_pipeline_config {
  shd_team *job, *group; /* the sampler's own, to make teams from */
  const shd_setup *setup;
  int threads;
  atomic_int *requests; /* of this rank, which the pipeline takes to the vote; or NULL */
  shd_meters *meters;
  bool is_replica;
} shd_pipeline_config;

/* The ranks that a vote's totals count: one of each group of replicas. */
static inline int shd_voters(const shd_pipeline_config *config) {
  return (int)shd_divide_up(config->job->size, config->setup->settings->replicas);
}

typedef struct shd_delivery {
  shardeal_batch *batch;
  shd_cursor next;
  int64_t total_load, most_load;
  int requests; /* that all ranks have agreed to serve before this step */
} shd_delivery;

typedef struct shd_pipeline shd_pipeline;

/* Collective and agreed. Takes over the feed, even if it fails. */
shardeal_status shd_pipeline_open(const shd_pipeline_config *config, shardeal_status status,
                                  shd_feed *feed, shd_pipeline **pipeline, shardeal_error *error);

/* Collective, but the other ranks may still be asking for batches. Fails only if MPI does, or on a
 * time-out. */
shardeal_status shd_pipeline_close(shd_pipeline *pipeline, shardeal_error *error);

/* Begins to close; a wait then says whether closing would return at once. After a time-out
 * elsewhere it goes `alone`, and waits for no other rank. Accepts NULL. */
void shd_pipeline_leave(shd_pipeline *pipeline, bool alone);

/* Works for up to `seconds`, and says whether shd_pipeline_take has something. */
bool shd_pipeline_wait(shd_pipeline *pipeline, double seconds);

/* After a wait that said so: a batch, or the status that all ranks get in its place. */
shardeal_status shd_pipeline_take(shd_pipeline *pipeline, shd_delivery *delivery,
                                  shardeal_error *error);

/* The failure that the other ranks get when one closes early. */
shardeal_status shd_fail_closed(int rank, shardeal_error *error);
