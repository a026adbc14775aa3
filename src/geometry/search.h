/* A search: it checks a frame, and gives it to the sweep or else to the grid. */
#pragma once

#include "geometry/grid.h"
#include "geometry/sweep.h"

struct shd_edge_search {
  shd_edge_rule rule; /* with `simd` off if the processor lacks it */
  shd_lattice lattice;
  shd_graph graph; /* of the last frame */
  shd_sweep sweep;
  shd_grid grid;
  shd_buffer starts, kept, scratch; /* for the grid */
  shd_buffer images, links;
};

/* Gives the search's graph its `starts` and `edge_count`. A small frame gets its edges too.
 * Otherwise `images` is NULL, it has not been thinned, and a scan of the search's grid lists them.
 */
shardeal_status shd_search_start(shd_edge_search *search, const shd_atoms *atoms, int threads,
                                 shardeal_error *error);
