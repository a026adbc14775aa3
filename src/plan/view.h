/* A view's samples, as a map from a place in the view to an id. */
#pragma once

#include "plan/permutation.h"

/* Another view as a part of one: from `first_place` on, with `first_id` added to its ids. */
typedef struct shd_view_piece {
  int64_t first_place;
  const struct shd_view *view;
  shd_id first_id;
} shd_view_piece;

/* Place p stands for ids[p] if there are ids, or for a place of one of the pieces. Otherwise it
 * stands for the parent's place first + p x stride, sent through the permutation if there is one. A
 * view owns nothing. */
typedef struct shd_view {
  int64_t size;
  uint64_t identity; /* tells views apart, across ranks and in saved states */
  bool ascends;      /* ids never fall from one place to the next */
  const shd_id *ids;
  const shd_view_piece *pieces;
  int piece_count;
  bool lists_ids;                /* here or further down. Only such a view can have an id twice */
  const struct shd_view *parent; /* NULL: the parent's places are ids */
  int64_t first, stride;
  shd_permutation permutation; /* of size 0 if there is none */
} shd_view;

shd_view shd_view_whole(int64_t size);
shd_view shd_view_list(const shd_id *ids, int64_t size);
shd_view shd_view_slice(const shd_view *parent, int64_t first, int64_t size, int64_t stride);

/* The pieces one after another, of a data set with `samples` in all. */
shd_view shd_view_joined(const shd_view_piece *pieces, int count, int64_t samples);

/* The places first .. first + size of the parent, once it is shuffled by the split's seed. */
shd_view shd_view_part(const shd_view *parent, uint64_t seed, int64_t first, int64_t size);

/* The part-th of `parts` even runs of the parent's places. */
static inline shd_view shd_view_portion(const shd_view *parent, int64_t part, int64_t parts) {
  int64_t first = shd_run_start(parent->size, parts, part);
  return shd_view_slice(parent, first, shd_run_start(parent->size, parts, part + 1) - first, 1);
}

/* Replaces places by ids. */
void shd_view_map(const shd_view *view, int64_t *values, int64_t count);

/* The ids of a run of places. */
void shd_view_ids(const shd_view *view, int64_t first, int64_t count, shd_id *ids);

/* How many of an ascending view's ids lie below `id`. */
int64_t shd_view_count_below(const shd_view *view, shd_id id);

/* Reads a whole view, a bounded run at a time:
 *     for (shd_view_scan scan = {.view = view}; shd_view_next(&scan);) use scan.ids[0 ..
 * scan.count) */
typedef struct shd_view_scan {
  const shd_view *view;
  int64_t first, count;
  int64_t ids[1024];
} shd_view_scan;
bool shd_view_next(shd_view_scan *scan);
