#include "statistics/moments.h"

#include "base/arithmetic.h"

#include <float.h>

enum { LANES = 4, BINS = SHARDEAL_HISTOGRAM_BINS };

/* The mean as a double and what that leaves over, since two means may differ only in the latter. */
static shd_wide_sum mean_of(const shd_moments *moments) {
  double count = (double)moments->count, mean = shd_wide_value(moments->sum) / count;
  return (shd_wide_sum){mean, (fma(-mean, count, moments->sum.high) + moments->sum.low) / count};
}

/* Lanes that don't wait for each other let the processor overlap the additions. */
static void add_up(const double *values, shd_moments *moments) {
  shd_wide_sum sums[LANES] = {{0, 0}};
  double squares[LANES] = {0};
  int64_t count = moments->count, even = count - count % LANES;
  for (int64_t i = 0; i < even; i += LANES)
    for (int lane = 0; lane < LANES; lane++) shd_wide_add(&sums[lane], values[i + lane]);
  for (int64_t i = even; i < count; i++) shd_wide_add(&moments->sum, values[i]);
  for (int lane = 0; even > 0 && lane < LANES; lane++) shd_wide_merge(&moments->sum, &sums[lane]);
  shd_wide_sum mean = mean_of(moments);
  for (int64_t i = 0; i < count; i++) {
    double distance = values[i] - mean.high - mean.low;
    squares[i % LANES] += distance * distance;
  }
  for (int lane = 0; lane < LANES; lane++) moments->squares.high += squares[lane];
}

shd_moments shd_moments_of(double *values, int64_t count) {
  double min = INFINITY, max = -INFINITY;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = values[kept] = values[i];
    kept += !isnan(value);
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
  shd_moments moments = {.count = kept, .missing = count - kept, .min = min, .max = max};
  if (kept > 0) add_up(values, &moments);
  return moments;
}

/* The squares combine as in Chan, Golub and LeVeque (1979). */
void shd_moments_merge(void *into, const void *other) {
  shd_moments *all = into;
  const shd_moments *more = other;
  int64_t missing = all->missing + more->missing;
  if (all->count == 0) {
    *all = *more;
  } else if (more->count > 0) {
    shd_wide_sum a = mean_of(all), b = mean_of(more);
    double gap = (a.high - b.high) + (a.low - b.low);
    double pairs = (double)all->count * (double)more->count / (double)(all->count + more->count);
    shd_wide_merge(&all->squares, &more->squares);
    shd_wide_add(&all->squares, gap * gap * pairs);
    shd_wide_merge(&all->sum, &more->sum);
    all->count += more->count;
    all->min = fmin(all->min, more->min);
    all->max = fmax(all->max, more->max);
  }
  all->missing = missing;
}

shardeal_summary shd_moments_summary(const shd_moments *moments) {
  if (moments->count == 0)
    return (shardeal_summary){0, moments->missing, 0, NAN, NAN, NAN, NAN, NAN};
  double count = (double)moments->count, sum = shd_wide_value(moments->sum), mean = sum / count;
  double std = sqrt(shd_wide_value(moments->squares) / count);
  double square = mean * mean + std * std; /* hypot's last digit differs between machines */
  double rms = isnormal(square) ? sqrt(square) : hypot(mean, std);
  if (isinf(moments->min) || isinf(moments->max)) rms = INFINITY;
  return (shardeal_summary){
      moments->count, moments->missing, sum, moments->min, moments->max, mean, std, rms};
}

/* The number of a bin once the bins are 2^steps times as wide. */
static int64_t coarser(int64_t bin, int64_t steps) {
  return bin >> shd_min(steps, 63);
}

/* floor(value x factor), for a power of two. A product that is too small for a double loses its
 * sign, so that comes from the value. */
static int64_t bin_of(double value, double factor) {
  double scaled = value * factor;
  int64_t bin = (int64_t)scaled;
  return bin - ((scaled < (double)bin) | ((bin == 0) & (value < 0)));
}

void shd_bins_add(shd_bins *bins, const double *values, const shd_moments *moments,
                  bool are_whole) {
  double min = moments->min, max = moments->max;
  if (isinf(min) || isinf(max)) {
    min = INFINITY, max = -INFINITY;
    for (int64_t i = 0; i < moments->count; i++)
      if (isfinite(values[i])) min = fmin(min, values[i]), max = fmax(max, values[i]);
  }
  if (min > max) return;
  /* Bins that are finer than the doubles, or far finer than the range, are of no use. */
  int scale = are_whole ? 0 : DBL_MIN_EXP;
  scale = (int)shd_max(scale, (int64_t)ilogb(fmax(fabs(min), fabs(max))) - (DBL_MANT_DIG - 1));
  scale = (int)shd_max(scale, (int64_t)ilogb(max / 2 - min / 2) - ilogb(BINS) - 1);
  double factor = ldexp(1, -scale);
  while (bin_of(max, factor) - bin_of(min, factor) >= BINS) factor = ldexp(1, -++scale);
  shd_bins more = {bin_of(max, factor) - bin_of(min, factor) + 1, bin_of(min, factor), scale, {0}};
  for (int64_t i = 0; i < moments->count; i++)
    if (isfinite(values[i])) more.counts[bin_of(values[i], factor) - more.first]++;
  shd_bins_merge(bins, &more);
}

void shd_bins_merge(void *into, const void *other) {
  const shd_bins *both[] = {into, other};
  if (both[1]->used == 0) return;
  int from = both[0]->used == 0; /* an empty one has no say */
  shd_bins all = {.scale = shd_max(both[from]->scale, both[1]->scale)};
  for (;; all.scale++) {
    int64_t last = INT64_MIN;
    all.first = INT64_MAX;
    for (int k = from; k < 2; k++) {
      int64_t steps = all.scale - both[k]->scale;
      all.first = shd_min(all.first, coarser(both[k]->first, steps));
      last = shd_max(last, coarser(both[k]->first + both[k]->used - 1, steps));
    }
    all.used = last - all.first + 1;
    if (all.used <= BINS) break;
  }
  for (int k = from; k < 2; k++)
    for (int64_t b = 0; b < both[k]->used; b++)
      all.counts[coarser(both[k]->first + b, all.scale - both[k]->scale) - all.first] +=
          both[k]->counts[b];
  *(shd_bins *)into = all;
}

shardeal_histogram shd_bins_histogram(const shd_bins *bins) {
  double width = ldexp(1, (int)bins->scale);
  shardeal_histogram histogram = {(int)bins->used, (double)bins->first * width, width, {0}};
  for (int b = 0; b < histogram.bins; b++) histogram.counts[b] = bins->counts[b];
  return histogram;
}
