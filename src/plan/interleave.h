/* Spreading the places of several parts evenly through a line, with no table. Part k has
 * sums[k + 1] - sums[k] of them. The parts are halved again and again, and each two halves take
 * turns in proportion to their places. Seeded orders rest on this, so it must never change. */
#pragma once

#include "base/arithmetic.h"

#include <stdbool.h>

/* One place of a part, and how that part lies in a stretch of the line around it. */
typedef struct shd_strand {
  int64_t part, index; /* which of the part's places it is */
  int64_t first, end;  /* the part's indices in the stretch */
  int64_t before;      /* the places of earlier parts in the stretch */
} shd_strand;

/* The place at `at`, in the stretch from `first` to `end`. If the stretch `is_sorted`, its places
 * come part by part rather than spread. */
shd_strand shd_find_strand(const int64_t *sums, int64_t parts, int64_t at, int64_t first,
                           int64_t end, bool is_sorted);
