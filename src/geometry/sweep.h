/* The search for small frames. It needs no grid: each atom sifts its run of the frame's halo. */
#pragma once

#include "geometry/halo.h"
#include "geometry/thinning.h"

/* The memory of the search. It starts out zeroed. */
typedef struct shd_sweep {
  shd_halo halo;
  shd_buffer starts, hits, scratch;
} shd_sweep;

/* Fills in the edges that the rule leaves, in a graph that has its `atom_count`. They lie in the
 * sweep's memory. A frame that is large or very wide, or that the grid might refuse, is left to the
 * grid, and the graph stays as it is. That depends on the input alone. */
shardeal_status shd_sweep_find(shd_sweep *sweep, const shd_lattice *lattice,
                               const shd_thinner *frame, shd_graph *graph, shardeal_error *error);
void shd_sweep_free(shd_sweep *sweep);
