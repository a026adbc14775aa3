/* What derivations count as they work. The counts travel with a batch, to the sampler's statistics.
 */
#pragma once

#include <stdint.h>

enum { SHD_EDGES_CUT, SHD_TALLIES };

typedef struct shd_tallies {
  int64_t counts[SHD_TALLIES];
} shd_tallies;

static inline void shd_add_tallies(shd_tallies *sum, const shd_tallies *more, int64_t times) {
  for (int t = 0; t < SHD_TALLIES; t++) sum->counts[t] += times * more->counts[t];
}
