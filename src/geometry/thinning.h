/* Cutting an atom's edges down: to those within their pair's cutoff, and then to its nearest. */
#pragma once

#include "geometry/graph.h"

#define SHD_THINNING_SCRATCH 64 /* bytes for each of an atom's edges */

/* An atom with more edges than this has to be thinned. */
static inline int64_t shd_most_unthinned(const shd_edge_rule *rule) {
  return rule->pairs ? 0 : rule->max_neighbours > 0 ? rule->max_neighbours : INT64_MAX;
}

/* A frame, and the rule for it. */
typedef struct shd_thinner {
  shd_ruler ruler;
  const shd_edge_rule *rule;
  const uint8_t *elements;
} shd_thinner;

/* Given all the edges of an atom, keeps those that the rule leaves, in their order, and returns
 * their number. Adds those that the cap takes to `cut`. */
int64_t shd_thin(const shd_thinner *thinner, int64_t atom, shd_image wrap, const shd_image *images,
                 uint16_t *hits, int64_t count, void *scratch, int64_t *cut);
