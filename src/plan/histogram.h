/* How many rows the samples have on a level, and so how many some of them can have together. The
 * memory estimate rests on this, since a mean says nothing about skewed data. */
#pragma once

#include "base/arithmetic.h"

#define SHD_BUCKETS 368 /* eight for each power of two */

/* Starts out zeroed. Those of several ranks combine by their sums, and the largest of `largest`. */
typedef struct shd_histogram {
  struct {
    double samples, chance;
  } buckets[SHD_BUCKETS];
  int64_t largest;
} shd_histogram;

/* `chance` is in proportion to how often the sample is drawn. */
void shd_histogram_add(shd_histogram *histogram, int64_t rows, double chance);

/* These round each sample's rows up, by an eighth at most. */

/* The mean rows of a draw. */
double shd_histogram_mean(const shd_histogram *histogram);

/* The rows of the `count` largest samples, where each may come `repeats` times. */
double shd_histogram_most(const shd_histogram *histogram, double count, double repeats);

/* The rows that `count` random draws pass with a chance below `risk`. */
double shd_histogram_likely_most(const shd_histogram *histogram, double count, double risk);
