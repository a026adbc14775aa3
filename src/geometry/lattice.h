/* The periodic directions of a frame, in a basis that suits a grid. */
#pragma once

#include "base/error.h"

#include <float.h>
#include <stdbool.h>

/* A shift is a sum of three terms. While each stays below this, the sum fits in int32. */
#define SHD_MAX_SHIFT 0x1p29

/* An atom, moved by whole cell vectors: the three of its shift, then its number at SHD_ATOM. */
typedef int32_t shd_image __attribute__((vector_size(16)));
#define SHD_ATOM 3

typedef struct shd_lattice {
  double cell[3][3]; /* as given, with zeros for the vectors that aren't periodic */
  int periodic_count;
  /* First the periodic vectors, recombined to be short and nearly orthogonal, so that a skewed cell
   * has no more images within reach than a square one. Then unit vectors normal to those. */
  double basis[3][3];
  double reciprocal[3][3]; /* reciprocal[a] . basis[b] is 1 for a = b, else 0 */
  double shifts[3][3];     /* whole numbers: a periodic basis[a] is shifts[a] x cell */
  double skew;             /* how much that recombination magnifies rounding errors; at least 1 */
} shd_lattice;

/* `cell` and `periodic` are those of shardeal_neighbours_find. */
shardeal_status shd_lattice_init(shd_lattice *lattice, const double *cell, const bool *periodic,
                                 shardeal_error *error);

/* A lower bound on the images of itself that every atom has within `cutoff`. */
double shd_lattice_own_images(const shd_lattice *lattice, double cutoff);

/* A bound on what wrapping and rounding can change a distance by, if no coordinate passes `span`.
 */
static inline double shd_lattice_slack(const shd_lattice *lattice, double span) {
  return 256 * DBL_EPSILON * lattice->skew * span;
}

static inline double shd_dot(const double a[3], const double b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* The sum of the rows of `matrix`, each times its factor. */
static inline void shd_combine(const double factors[3], const double matrix[3][3], double sum[3]) {
  for (int c = 0; c < 3; c++)
    sum[c] = factors[0] * matrix[0][c] + factors[1] * matrix[1][c] + factors[2] * matrix[2][c];
}

/* The shift of whole numbers of basis vectors, and its offset. */
static inline shd_image shd_shift_by(const shd_lattice *lattice, const double steps[3],
                                     double offset[3]) {
  double shift[3];
  shd_combine(steps, lattice->shifts, shift);
  shd_combine(shift, lattice->cell, offset);
  return (shd_image){(int32_t)shift[0], (int32_t)shift[1], (int32_t)shift[2]};
}
