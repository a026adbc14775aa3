#include "plan/proportions.h"

#include "base/arithmetic.h"
#include "base/settings.h"

#include <math.h>

typedef struct ratio {
  int64_t above, below;
} ratio;

#define EXACT ((int64_t)1 << 53) /* doubles hold whole numbers up to here */

/* Finds the first convergent of the continued fraction of `value` that rounds to it. Euclid's
 * algorithm runs on the double's exact value, so no rounding creeps in. */
static bool find_ratio(double value, ratio *found) {
  *found = (ratio){0, 1};
  if (value == 0) return true;
  if (value < 0x1p-53 || value >= 0x1p53) return false;
  int exponent;
  shd_uint128 above = (uint64_t)ldexp(frexp(value, &exponent), 53);
  shd_uint128 below = (shd_uint128)1 << (53 - exponent);
  ratio earlier = {0, 1}, last = {1, 0};
  while (below && above / below < EXACT) {
    int64_t whole = (int64_t)(above / below);
    *found = (ratio){shd_add(shd_multiply(whole, last.above), earlier.above),
                     shd_add(shd_multiply(whole, last.below), earlier.below)};
    if (found->above > EXACT || found->below > EXACT) break;
    if ((double)found->above / (double)found->below == value) return true;
    earlier = last;
    last = *found;
    shd_uint128 rest = above % below;
    above = below;
    below = rest;
  }
  return false;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static bool sum_as_ratios(const double *weights, int count, int64_t *sums) {
  ratio weight;
  int64_t common = 1;
  for (int i = 0; i < count; i++) {
    if (!find_ratio(weights[i], &weight)) return false;
    common = shd_multiply(common / common_divisor(common, weight.below), weight.below);
    if (common == INT64_MAX) return false;
  }
  for (int i = 0; i < count && find_ratio(weights[i], &weight); i++)
    sums[i + 1] = shd_add(sums[i], shd_multiply(weight.above, common / weight.below));
  return sums[count] < INT64_MAX;
}

/* For weights with no common denominator of 63 bits. Scaling by a power of two keeps whole numbers
 * whole. */
static void sum_as_binary(const double *weights, int count, double largest, int64_t *sums) {
  int shift = 60 - ilogb(count) - ilogb(largest);
  for (int i = 0; i < count; i++) sums[i + 1] = sums[i] + (int64_t)ceil(ldexp(weights[i], shift));
}

shardeal_status shd_proportion_sums(const double *weights, int count, int64_t *sums,
                                    shardeal_error *error) {
  double largest = 0;
  for (int i = 0; i < count; i++) {
    if (!(isfinite(weights[i]) && weights[i] >= 0))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "weight %d is %g; a weight is finite, and 0 or more", i, weights[i]);
    largest = fmax(largest, weights[i]);
  }
  if (largest == 0) return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "all weights are 0");
  sums[0] = 0;
  if (!sum_as_ratios(weights, count, sums)) sum_as_binary(weights, count, largest, sums);
  return SHARDEAL_OK;
}

int64_t shd_fraction_of(int64_t total, double fraction) {
  ratio exact;
  if (!find_ratio(fraction, &exact)) return (int64_t)fmin((double)total * fraction, 0x1p62);
  return shd_add(shd_multiply(total, exact.above / exact.below),
                 shd_portion(total, exact.above % exact.below, exact.below));
}
