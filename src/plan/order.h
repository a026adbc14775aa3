/* The order: a pure function from an epoch and a position to an id. What a seed gives is a promise
 * to users, so no change here may change a result. */
#pragma once

#include "base/settings.h"
#include "plan/view.h"

/* An order owns nothing. */
typedef struct shd_order {
  const shd_view *view; /* ascending for strata, lanes and blocks */
  int64_t length;       /* positions in an epoch */
  uint64_t seed;
  int64_t shuffle;
  bool replace, simd;

  /* Draws pick a stratum, a run of places, by its share, and then a place in it by its weight. */
  int64_t strata;                               /* 0: the whole view is one */
  const int64_t *stratum_starts, *stratum_sums; /* strata + 1 each */
  const int64_t *weight_sums;                   /* places + 1; NULL for equal weights */

  /* Or else each stratum has that many places in an epoch, spread evenly. They run through one
   * shuffle of the stratum after another, across epochs: its *cycles*. */
  bool repeats;

  /* The local shuffle has a lane for each rank's shard, and position p belongs to lane p mod lanes.
   * A lane that runs dry goes on with what other lanes have over. */
  int64_t lanes;
  const int64_t *lane_starts;                 /* lanes + 1 places */
  const int64_t *surplus_sums, *deficit_sums; /* lanes + 1 each */

  /* The block shuffle lines the blocks up in random order; a place in that line is a *slot*.
   * Positions are then shuffled within each window of slots. Unshuffled, a position is its slot. */
  int64_t block, window;
} shd_order;

/* Gives an order of known length its lanes. `tables` has room for 3 x (lanes + 1) numbers, and
 * starts with the places where the lanes start. */
void shd_order_set_lanes(shd_order *order, int64_t lanes, int64_t *tables);

/* How likely a place of the view is to be drawn, in proportion to the others. */
double shd_order_chance(const shd_order *order, int64_t place);

/* Replaces positions by ids. */
void shd_order_ids(const shd_order *order, int64_t epoch, int64_t *values, int64_t count);

static inline int64_t shd_order_slot_count(const shd_order *order) {
  return order->repeats ? order->length : order->view->size;
}

/* The two halves of that, for the block shuffle and for no shuffle. */
void shd_order_slots(const shd_order *order, int64_t epoch, int64_t *values, int64_t count);
void shd_order_slot_ids(const shd_order *order, int64_t epoch, int64_t *values, int64_t count);

/* Draws `count` of `total` columns for a step, in ascending order. `name` tells fields apart. */
void shd_draw_columns(uint64_t seed, uint64_t name, int64_t epoch, int64_t step, int64_t total,
                      int64_t count, int64_t *columns);
