/* A sum with twice a double's digits, so that the order of its terms doesn't show in the result. */
#pragma once

#include <math.h>

/* Starts out zeroed. Its value is high + low. */
typedef struct shd_wide_sum {
  double high, low;
} shd_wide_sum;

/* Knuth's two-sum finds what the addition has rounded away. */
static inline void shd_wide_add(shd_wide_sum *sum, double term) {
  double high = sum->high + term, taken = high - sum->high;
  sum->low += (sum->high - (high - taken)) + (term - taken);
  sum->high = high;
}

static inline void shd_wide_add_product(shd_wide_sum *sum, double a, double b) {
  shd_wide_add(sum, a * b);
  sum->low += fma(a, b, -(a * b));
}

static inline void shd_wide_merge(void *into, const void *other) {
  shd_wide_add(into, ((const shd_wide_sum *)other)->high);
  ((shd_wide_sum *)into)->low += ((const shd_wide_sum *)other)->low;
}

/* Once a sum has overflowed, its low part is NaN. */
static inline double shd_wide_value(shd_wide_sum sum) {
  return isfinite(sum.high) ? sum.high + sum.low : sum.high;
}
