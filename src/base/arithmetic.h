/* Integer arithmetic that can't overflow unnoticed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__)
#error "fast-math would make edges, casts and sums wrong: compile shardeal without it"
#endif

/* What a number counts. Sizes and everything else are plain int64_t. */
typedef int64_t shd_id;       /* a sample's place in the whole data set */
typedef int64_t shd_position; /* a place in an epoch's order */
typedef int64_t shd_row;      /* a row's number on a level of a batch */

__extension__ typedef unsigned __int128 shd_uint128;

static inline int64_t shd_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t shd_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t shd_clamp(int64_t value, int64_t low, int64_t high) {
  return shd_min(shd_max(value, low), high);
}

/* The rest is for sizes, which are never negative. A sum or product sticks at INT64_MAX, which no
 * allocation and no limit accepts, so a chain of them needs one check, at its end. */

static inline int64_t shd_add(int64_t a, int64_t b) {
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static inline int64_t shd_multiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t shd_divide_up(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}

static inline int64_t shd_round_up(int64_t a, int64_t unit) {
  return shd_multiply(shd_divide_up(a, unit), unit);
}

/* floor(total x part / whole), exactly, for part <= whole. */
static inline int64_t shd_portion(int64_t total, int64_t part, int64_t whole) {
  return (int64_t)((shd_uint128)total * (uint64_t)part / (uint64_t)whole);
}

/* Where run `part` starts when `total` is cut into `parts` runs, and the first ones get one more.
 */
static inline int64_t shd_run_start(int64_t total, int64_t parts, int64_t part) {
  return part * (total / parts) + shd_min(part, total % parts);
}

/* The last k below `count` with starts[k] <= value. `starts` never falls; starts[0] <= value. */
static inline int64_t shd_find_run(const int64_t *starts, int64_t count, int64_t value) {
  int64_t found = 0;
  while (count > 1) {
    int64_t half = count / 2;
    found += starts[found + half] <= value ? half : 0;
    count -= half;
  }
  return found;
}

static inline int64_t shd_sum(const int64_t *values, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; i++) sum = shd_add(sum, values[i]);
  return sum;
}

/* For qsort, over int64_t or structs that start with one. */
static inline int shd_compare_int64(const void *a, const void *b) {
  int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

/* Sorts the values, closes up over repeats, and returns how many are left. */
static inline int64_t shd_sort_distinct(int64_t *values, int64_t count) {
  int64_t kept = 0;
  if (count > 1) qsort(values, (size_t)count, sizeof *values, shd_compare_int64);
  for (int64_t i = 0; i < count; i++)
    if (kept == 0 || values[i] != values[kept - 1]) values[kept++] = values[i];
  return kept;
}

static inline bool shd_has_bit(const uint8_t *bits, int64_t number) {
  return bits[number / 8] >> number % 8 & 1;
}
