/* What is known of some numbers, in a form that merges with that of others. Both kinds start out
 * zeroed, and the merging functions suit shd_merge_ranks. */
#pragma once

#include "base/sum.h"

#include <shardeal/statistics.h>

typedef struct shd_moments {
  int64_t count, missing;
  double min, max;
  shd_wide_sum sum;
  shd_wide_sum squares; /* of the distances from the mean */
} shd_moments;

/* Of a few thousand values at most. NaNs are missing, and are taken out of the array. */
shd_moments shd_moments_of(double *values, int64_t count);
void shd_moments_merge(void *into, const void *other);
shardeal_summary shd_moments_summary(const shd_moments *moments);

/* Bin b counts the finite values from (first + b) x 2^scale on. The scale is the finest at which
 * they fit, so the bins don't depend on the order in which the values come. */
typedef struct shd_bins {
  int64_t used, first, scale;
  int64_t counts[SHARDEAL_HISTOGRAM_BINS];
} shd_bins;

/* `moments` are those of the values. Whole numbers get no bins that are narrower than 1. */
void shd_bins_add(shd_bins *bins, const double *values, const shd_moments *moments, bool are_whole);
void shd_bins_merge(void *into, const void *other);
shardeal_histogram shd_bins_histogram(const shd_bins *bins);
