/* Finding the neighbours of one group of atoms. */
#ifndef SHD_SCAN_H
#define SHD_SCAN_H

#include "geometry/grid.h"

/* Where edges go. An atom's edges are written from its cursor on, which moves past them. Without
 * `pairs` and `shifts` only the cursor moves, and so counts them. */
typedef struct shd_edge_sink {
  int64_t *cursors; /* by an atom's number in the frame */
  int32_t *pairs, *shifts;
} shd_edge_sink;

/* Sends the edges that start in a group to the sink, in a fixed order. Groups share no cursor, so
 * threads may scan different ones. Returns -1, or as soon as a count passes
 * SHARDEAL_MAX_NEIGHBOURS, the number of that atom. */
int64_t shd_scan_group(const shd_grid *grid, const shd_bin *group, const shd_edge_sink *sink);

#endif
