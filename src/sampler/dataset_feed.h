/* The feed of a sampler on a data set: the run's steps in order, or single steps on request. */
#ifndef SHD_DATASET_FEED_H
#define SHD_DATASET_FEED_H

#include "sampler/feed.h"
#include "sampler/scheme.h"
#include "store/room.h"

/* What a sampler has settled about its data. It outlives the sampler's feeds. */
typedef struct shd_supply {
  const shd_scheme *scheme;
  int rank;           /* in the plan, which under as-rank is not the job's */
  bool is_from_files; /* and not from the store */
  shd_room room;      /* then, for this rank */
  /* Under as-rank, the row counts of each delivered level. */
  const int32_t *row_counts[SHARDEAL_MAX_LEVELS];
  shd_meters *meters;
} shd_supply;

/* One step out of turn: the plan's step at a cursor, or else the given ids. */
typedef struct shd_request {
  shd_cursor cursor;
  bool has_ids;
  const int64_t *ids;
  int64_t count;
} shd_request;

/* Local. With `request`, which must outlive the feed, each window is the step that it then holds.
 * Otherwise the feed runs from `start`. */
shardeal_status shd_dataset_feed_open(const shd_supply *supply, shd_cursor start,
                                      const shd_request *request, shd_feed **feed,
                                      shardeal_error *error);

#endif
