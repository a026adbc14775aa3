/* Finding the neighbours of one group of atoms. */
#ifndef SHD_SCAN_H
#define SHD_SCAN_H

#include "geometry/grid.h"

/* Where edges go. Without `pairs` and `shifts` a scan counts: it sets starts[i + 1] to the number
 * of atom i's edges. With them it writes those edges, from starts[i] up to starts[i + 1]. */
typedef struct shd_edge_sink {
  int64_t *starts;
  int32_t *pairs, *shifts;
} shd_edge_sink;

/* Sends the edges that start in a group to the sink, in a fixed order. Threads may scan different
 * groups. Returns -1, or as soon as an atom passes SHARDEAL_MAX_NEIGHBOURS, its number. */
int64_t shd_scan_group(const shd_grid *grid, const shd_bin *group, const shd_edge_sink *sink);

#endif
