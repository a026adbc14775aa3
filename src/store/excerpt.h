/* An excerpt: some samples that one rank has read from a source by itself, as records. It stands
 * in for the store when the data set is not in memory. */
#pragma once

#include "base/offsets.h"
#include "base/record.h"
#include "source/source.h"

/* Starts out zeroed. */
typedef struct shd_excerpt {
  const shd_layout *layout;
  shd_reading *reading;
  bool is_direct;
  int64_t cheap_gap;
  int64_t usual_bytes, most_bytes; /* of records */
  shd_buffer records;
  shd_buffer starts; /* int64_t: where the record of each of the ids lies */
  shd_offsets reach; /* with one, ids are anchors, and each has a start for each offset */
  shd_buffer runs, ranges, picked, reached;
} shd_excerpt;

shardeal_status shd_excerpt_open(shd_excerpt *excerpt, const shd_source *source,
                                 const shd_layout *layout, shd_offsets reach, int64_t usual_bytes,
                                 int64_t most_bytes, shardeal_error *error);
void shd_excerpt_free(shd_excerpt *excerpt);

/* Replaces the excerpt's records. Ids that ascend in small steps are read together. */
shardeal_status shd_excerpt_read(shd_excerpt *excerpt, const shd_id *ids, int64_t count,
                                 shardeal_error *error);

/* Lets the system read these ahead. */
void shd_excerpt_announce(shd_excerpt *excerpt, const shd_id *ids, int64_t count);
