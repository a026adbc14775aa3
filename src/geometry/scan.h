/* Finding the neighbours of the atoms in a grid. */
#pragma once

#include "geometry/grid.h"
#include "geometry/thinning.h"

#define SHD_ATOMS_PER_THREAD 256 /* fewer don't repay waking a thread */

/* Where edges go. With `starts` alone a scan counts: it sets starts[i + 1] to the number of atom
 * i's edges. Otherwise it writes those edges, from starts[i] up to starts[i + 1]: as the `images`
 * that they end at, or as `pairs` and `shifts`. */
typedef struct shd_edge_sink {
  int64_t *starts;
  shd_image *images;
  int32_t *pairs, *shifts;

  /* With `kept` a scan thins, and sets kept[i] and cut[i] to the numbers of atom i's edges that
   * stay, and that the cap takes. If there are `images`, it writes those that stay there, unless
   * they would pass starts[i + 1]. */
  int64_t *kept, *cut;
  const shd_thinner *thinner;
  int64_t most;  /* the edges of any atom, before that */
  char *scratch; /* shd_scan_scratch(most) bytes for each of the shd_scan_threads */
} shd_edge_sink;

int64_t shd_scan_scratch(int64_t most);

/* How many of `threads`, which is as in shd_edges_find, share a scan. */
int shd_scan_threads(int64_t atom_count, int threads);

/* Sends all edges to the sink, in a fixed order. It ends at the first flaw, and returns it. */
shd_flaw shd_scan(const shd_grid *grid, const shd_edge_rule *rule, const shd_edge_sink *sink,
                  int threads);
