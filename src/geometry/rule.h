/* The rule for edges that a sampler's options give. */
#pragma once

#include "base/settings.h"
#include "geometry/edges.h"

/* Without its cutoffs by pair. */
static inline shd_edge_rule shd_edge_rule_of(const shd_settings *settings) {
  return (shd_edge_rule){settings->cutoff, shd_max(settings->max_neighbours, 0),
                         settings->keep_ties, settings->triplets, .simd = settings->simd};
}

/* The table of the option pair-cutoffs, for the caller to free; NULL if that is not given. */
shardeal_status shd_pair_cutoffs_of(const shd_settings *settings, shd_pair_cutoffs **pairs,
                                    shardeal_error *error);

/* Turns atomic numbers into slots of that table, which then lie at the start of their array. */
const uint8_t *shd_element_slots(int64_t *numbers, int64_t count);
