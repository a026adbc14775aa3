/* Each square here is within the sieve's margin of the true one, and so is the square of any rank.
 * So where two margins around the limit are empty, the hits below it are the true ones. */
#include "base/simd.h"
#include "geometry/sieve.h"

#include <math.h>

typedef float floats __attribute__((vector_size(4 * SHD_LANES), aligned(4), may_alias));
typedef int32_t integers __attribute__((vector_size(4 * SHD_LANES)));

/* Infinities fill them up to whole lanes. */
typedef struct squares {
  const float *values;
  int64_t count;
} squares;

SHD_KERNEL int64_t count_up_to(squares all, float limit) {
  integers sum = {0};
  for (int64_t k = 0; k < all.count; k += SHD_LANES)
    sum -= *(const floats *)(all.values + k) <= limit;
  int32_t lanes[SHD_LANES], total = 0;
  memcpy(lanes, &sum, sizeof lanes);
  for (int lane = 0; lane < SHD_LANES; lane++) total += lanes[lane];
  return total;
}

/* Floats that aren't negative are in the order of their bits. */
SHD_KERNEL float largest_up_to(squares all, float limit) {
  int32_t largest = 0, bound;
  memcpy(&bound, &limit, sizeof bound);
  for (int64_t k = 0; k < all.count; k++) {
    int32_t bits;
    memcpy(&bits, all.values + k, sizeof bits);
    bits &= -(bits <= bound);
    largest = bits > largest ? bits : largest;
  }
  memcpy(&limit, &largest, sizeof limit);
  return limit;
}

/* Closes in on a limit with `wanted` squares up to it, as if they lay evenly. NaN if they tie. */
SHD_KERNEL float find_limit(squares all, int64_t hits, int64_t wanted) {
  enum { TRIES = 12 };
  float bounds[2] = {0, 1}, counts[2] = {0, (float)hits + 1};
  for (int tries = 0; tries < TRIES; tries++) {
    float limit =
        bounds[0] + (bounds[1] - bounds[0]) * ((float)wanted - counts[0]) / (counts[1] - counts[0]);
    int64_t found = count_up_to(all, limit);
    if (found == wanted) return limit;
    bounds[found > wanted] = limit;
    counts[found > wanted] = (float)found;
  }
  return NAN;
}

SHD_KERNEL int64_t sift_nearest(shd_sieve sieve, const float centre[3], uint16_t *hits,
                                int64_t count, int64_t rank, float tolerance, float *values) {
  float x = centre[0], y = centre[1], z = centre[2],
        doubt = 3 * sieve.margin; /* one for rounding */
  for (int64_t k = 0; k < count; k++) {
    float a = sieve.x[hits[k]] - x, b = sieve.y[hits[k]] - y, c = sieve.z[hits[k]] - z;
    values[k] = a * a + b * b + c * c;
  }
  *(floats *)(values + count) = (floats){0} + INFINITY;
  squares all = {values, (count + SHD_LANES - 1) & -SHD_LANES};
  float limit = find_limit(all, count, rank + 1);
  if (isnan(limit)) return -1;
  limit = largest_up_to(all, limit) + tolerance;
  int64_t sure = tolerance > 0 ? count_up_to(all, limit - doubt) : rank + 1, kept = 0;
  if (count_up_to(all, limit + doubt) != sure) return -1;
  for (int64_t k = 0; k < count; k++) {
    hits[kept] = hits[k];
    kept += values[k] <= limit;
  }
  return kept;
}

SHD_AVX2 static int64_t sift_nearest_avx2(const shd_sieve *sieve, const float centre[3],
                                          uint16_t *hits, int64_t count, int64_t rank,
                                          float tolerance, float *scratch) {
  return sift_nearest(*sieve, centre, hits, count, rank, tolerance, scratch);
}

int64_t shd_sift_nearest(const shd_sieve *sieve, const float centre[3], uint16_t *hits,
                         int64_t count, int64_t rank, float tolerance, float *scratch) {
  return sieve->simd ? sift_nearest_avx2(sieve, centre, hits, count, rank, tolerance, scratch)
                     : sift_nearest(*sieve, centre, hits, count, rank, tolerance, scratch);
}
