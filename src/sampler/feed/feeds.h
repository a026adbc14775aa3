/* The feeds of a sampler. Opening one is local. Close it also after a failure. */
#pragma once

#include "base/record.h"
#include "sampler/feed/feed.h"
#include "sampler/setup/supply.h"

/* All of it outlives the feed. */
typedef struct shd_feed_config {
  const shd_setup *setup;
  shd_supply *supply;
  int rank; /* in the plan, which under as-rank is not the job's */
  shd_meters *meters;
} shd_feed_config;

/* The run's steps from `start` on: found by id, or out of the source's windows. */
shardeal_status shd_step_feed_open(shd_feed_config config, shd_cursor start, shd_feed **feed,
                                   shardeal_error *error);
shardeal_status shd_window_feed_open(shd_feed_config config, shd_cursor start, shd_feed **feed,
                                     shardeal_error *error);

static inline shardeal_status shd_run_feed_open(shd_feed_config config, shd_cursor start,
                                                shd_feed **feed, shardeal_error *error) {
  return (config.supply->way == SHD_FROM_WINDOWS ? shd_window_feed_open
                                                 : shd_step_feed_open)(config, start, feed, error);
}

/* One step out of turn: the plan's step at a cursor, or the samples with these ids. */
typedef struct shd_request {
  shd_cursor cursor;
  bool is_by_id;
  const shd_id *ids;
  int64_t count;
} shd_request;

/* Each of its bundles is the step that `request` then holds. */
shardeal_status shd_request_feed_open(shd_feed_config config, const shd_request *request,
                                      shd_feed **feed, shardeal_error *error);

/* stream_feed.c. The feed of a stream: the samples that each rank pushes. All of it is local. */
/* The layout and the rules outlive the feed. Close it also after a failure. */
shardeal_status shd_stream_feed_open(const shd_layout *layout, const shd_rules *rules, int rank,
                                     shd_feed **feed, shardeal_error *error);

/* As the public functions of these names. */
shardeal_status shd_stream_push(shd_feed *feed, const shardeal_samples *samples,
                                shardeal_error *error);
void shd_stream_finish(shd_feed *feed);
int64_t shd_stream_wanted(const shd_feed *feed);
