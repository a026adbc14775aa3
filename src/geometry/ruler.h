/* Measuring edges by the formula of shardeal/neighbours.h, in its order of operations. That is
 * exactly antisymmetric, so the two directions of an edge agree even at the cutoff itself. */
#pragma once

#include "base/simd.h"
#include "geometry/lattice.h"

#include <math.h>

/* x, y, z and 0. It is passed by address, since its way to pass by value depends on AVX. */
typedef double shd_point __attribute__((vector_size(32)));
typedef float shd_narrow_point __attribute__((vector_size(16)));

typedef struct shd_ruler {
  shd_point cell[3]; /* 0 where it isn't periodic */
  const double *positions;
  bool is_periodic;
} shd_ruler;

#define SHD_POINT_OF(ruler, atom)                                                                  \
  ((shd_point){(ruler)->positions[3 * (int64_t)(atom)],                                            \
               (ruler)->positions[3 * (int64_t)(atom) + 1],                                        \
               (ruler)->positions[3 * (int64_t)(atom) + 2], 0})

typedef struct shd_measured {
  shd_point offset, vector;
  double square;
} shd_measured;

/* `cell` is read only where it is `periodic`, which is everywhere if that is NULL. */
SHD_KERNEL void shd_ruler_init(shd_ruler *ruler, const double *positions, const double *cell,
                               const bool *periodic) {
  ruler->positions = positions;
  ruler->is_periodic = false;
  for (int64_t row = 0; row < 3; row++) {
    ruler->cell[row] = (shd_point){0};
    if (periodic && !periodic[row]) continue;
    const double *own = cell + 3 * row;
    ruler->cell[row] = (shd_point){own[0], own[1], own[2], 0};
    ruler->is_periodic |= own[0] != 0 || own[1] != 0 || own[2] != 0;
  }
}

SHD_KERNEL void shd_ruler_measure(const shd_ruler *ruler, const shd_point *from, shd_image end,
                                  shd_measured *edge) {
  edge->offset = (shd_point){0};
  if (ruler->is_periodic) {
    shd_point shift = __builtin_convertvector(end, shd_point);
    edge->offset =
        shift[0] * ruler->cell[0] + shift[1] * ruler->cell[1] + shift[2] * ruler->cell[2];
  }
  edge->vector = (SHD_POINT_OF(ruler, end[SHD_ATOM]) - *from) + edge->offset;
  shd_point squares = edge->vector * edge->vector;
  edge->square = squares[0] + squares[1] + squares[2];
}

/* An edge is shorter than `length` exactly if its square is below this. */
static inline double shd_square_limit(double length) {
  double limit = length * length;
  while (limit > 0 && sqrt(limit) >= length) limit = nextafter(limit, 0);
  while (sqrt(limit) < length) limit = nextafter(limit, INFINITY);
  return limit;
}
