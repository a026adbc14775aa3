/* A bundle: this rank's shares of the steps that are fetched together. */
#pragma once

#include "base/offsets.h"
#include "plan/planner.h"

typedef struct shd_bundled_step {
  shd_step step;
  int64_t first, count, filler; /* its share, among the bundle's samples */
  int64_t cost;
  bool is_by_id; /* each rank asked for its own samples, so no plan has this step */
  int64_t first_absent, absent_count; /* among the bundle's absent ids */
} shd_bundled_step;

/* Starts out zeroed but for the reach, and keeps its buffers from one filling to the next. */
typedef struct shd_bundle {
  shd_offsets reach;
  int64_t step_count, sample_count;
  shd_buffer steps;   /* shd_bundled_step */
  shd_buffer ids;     /* shd_id, by sample */
  shd_buffer records; /* const char *, by sample and offset: into the store, or into the inbox */
  shd_buffer inbox;
  shd_buffer absent_ids; /* under the option as-rank: the real samples of the other ranks */
} shd_bundle;

static inline shd_bundled_step *shd_bundle_step(const shd_bundle *bundle, int64_t number) {
  return (shd_bundled_step *)bundle->steps.data + number;
}

static inline int64_t shd_bundle_record_count(const shd_bundle *bundle) {
  return bundle->sample_count * shd_records_per_sample(bundle->reach);
}

/* The share's ids may be NULL, to be filled in later. */
shardeal_status shd_bundle_add(shd_bundle *bundle, const shd_step *step, const shd_share *share,
                               shardeal_error *error);

/* Keeps the first `count` steps. */
void shd_bundle_cut(shd_bundle *bundle, int64_t count);

/* A step's share, once the records are there. */
shd_share shd_bundle_share(const shd_bundle *bundle, int64_t number, uint64_t seed);

void shd_bundle_free(shd_bundle *bundle);
