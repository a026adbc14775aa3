/* Cutting an atom's edges down to its nearest. */
#pragma once

#include "geometry/graph.h"

#define SHD_CAP_SCRATCH 64 /* bytes for each of an atom's edges */

/* The cap applies to an atom with more edges than this. */
static inline int64_t shd_cap_of(const shd_edge_rule *rule) {
  return rule->max_neighbours > 0 ? rule->max_neighbours : INT64_MAX;
}

/* As shd_keep_edges, for all the edges of an atom that the cap applies to: keeps those that the
 * rule leaves, in their order. */
int64_t shd_keep_nearest(const double *positions, const shd_lattice *lattice,
                         const shd_edge_rule *rule, int64_t atom, shd_image wrap,
                         const shd_image *images, uint16_t *hits, int64_t count, void *scratch);
