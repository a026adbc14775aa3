/* How large a run's buffers are, and what it therefore needs in all. Sizes may be skewed, so each
 * estimate is for the largest samples that the order can bring together, or is likely to. */
#pragma once

#include "dataset/holding.h"
#include "sampler/setup/setup.h"

#define SHD_BUNDLES 2 /* one is fetched while the other is built */

/* Without a thread, a rank that waits for a vote still builds ahead. */
static inline int64_t shd_queue_depth(int64_t prefetch) {
  return prefetch > 0 ? prefetch : 4;
}

/* The most that arrives for a bundle of several steps, with `shards` ranks in the exchange. */
int64_t shd_bundle_bytes(const shd_setup *setup, int shards);

/* What a rank sends in one round of an exchange among so many ranks. */
int64_t shd_outbox_bytes(const shd_setup *setup, int ranks);

/* The samples in a rank's bundle. It has fewer if they prove larger than the mean. Out of a loaded
 * store it may have more, since those of its own host take no room. */
int64_t shd_bundle_samples(const shd_setup *setup, int shards);
#define SHD_BUNDLE_GROWTH 2

/* What is known of the sizes. Starts out zeroed. */
typedef struct shd_footprint {
  shd_setup *setup;
  shd_holding holding;
  bool is_guess;         /* `whole` is the holding's sample, so it may lack the largest */
  shd_row_survey whole;  /* of the data set's samples, by the levels of the records */
  shd_row_survey blocks; /* likewise of its blocks, if the run may read windows */
  /* Once it is refined, of the samples that the run draws: */
  shd_row_survey stored, delivered;
} shd_footprint;

/* Collective and agreed. Opening makes a guess if it can, whatever the size of the data. Surveying
 * takes a pass over the offsets, and no table. Its estimates are too high where
 * shd_footprint_is_rough, and refining them takes each level's row counts. */
shardeal_status shd_footprint_open(shd_footprint *footprint, shd_setup *setup,
                                   shardeal_error *error);
shardeal_status shd_footprint_survey(shd_footprint *footprint, shardeal_error *error);
shardeal_status shd_footprint_survey_blocks(shd_footprint *footprint, shardeal_error *error);
shardeal_status shd_footprint_refine(shd_footprint *footprint, shardeal_error *error);
bool shd_footprint_is_rough(const shd_footprint *footprint);
void shd_footprint_free(shd_footprint *footprint);

/* A rank's batches and exchange buffers. `shards` is 0 if all records are at hand. */
int64_t shd_buffer_estimate(const shd_footprint *footprint, int shards, bool is_from_files);

/* The samples, over all ranks, of a bundle that each reads from the files by itself. */
int64_t shd_samples_from_files(const shd_footprint *footprint);

/* A rank's part of a window of `window` samples. */
int64_t shd_window_estimate(const shd_footprint *footprint, int64_t window, int shards);

/* What it takes to read from the files and build batches, besides a window. */
int64_t shd_bytes_beside_window(const shd_footprint *footprint, int shards);

/* The tables that exist once per host. */
int64_t shd_table_bytes(const shd_setup *setup);
