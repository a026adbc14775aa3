/* Offsets from an anchor's id, for a view with windows. A view's *reach* is all the offsets that
 * its fields use, each once and in rising order. A sample is then made of a record for each of
 * them. */
#pragma once

#include "base/arithmetic.h"

typedef struct shd_offsets {
  int64_t count; /* of a reach: 0 without windows */
  int64_t *values;
} shd_offsets;

static inline int64_t shd_records_per_sample(shd_offsets reach) {
  return shd_max(reach.count, 1);
}

/* Of the greatest offset up to this one, or else 0. */
static inline int64_t shd_place_in_reach(shd_offsets reach, int64_t offset) {
  return shd_find_run(reach.values, reach.count, offset);
}

/* The id of record `number` of the anchors' records, which lie anchor by anchor. */
static inline int64_t shd_reached_id(shd_offsets reach, const int64_t *anchors, int64_t number) {
  return anchors[number / reach.count] + reach.values[number % reach.count];
}
