/* Filling a bundle with this rank's shares of the plan's steps. */
#pragma once

#include "sampler/feed/feeds.h"

typedef struct shd_dealer {
  shd_feed_config config;
  shd_planner planner;
  shd_buffer *positions; /* gets those of the bundle's samples; or NULL */
  shd_failure refusal;   /* of a step that couldn't be planned */
  int64_t refused_step;  /* its number in the run */
} shd_dealer;

static inline shd_dealer shd_dealer_of(shd_feed_config config) {
  return (shd_dealer){.config = config, .planner = {.rules = &config.setup->rules}};
}

/* Adds the steps from `cursor` on: at least one, and more while they fit in `samples` over all
 * ranks, and end before the position `end` of the same epoch. INT64_MAX lets them cross epochs. */
shardeal_status shd_deal_bundle(shd_dealer *dealer, shd_cursor cursor, int64_t samples,
                                shd_position end, shd_bundle *bundle, shardeal_error *error);

/* Where the run goes on after a bundle. */
static inline shd_cursor shd_cursor_after(const shd_bundle *bundle) {
  return shd_bundle_step(bundle, bundle->step_count - 1)->step.next;
}
