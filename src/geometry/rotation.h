/* Random rotations. A matrix turns row vectors: v becomes v x matrix. */
#pragma once

#include <stdint.h>

typedef struct shd_rotation {
  double matrix[3][3];
} shd_rotation;

/* Uniform over all rotations. The same key gives the same bits on every machine, in every version.
 */
shd_rotation shd_rotation_draw(uint64_t key);

/* These turn `count` items in place. A cell is three vectors. */
void shd_rotate_vectors(const shd_rotation *rotation, double *vectors, int64_t count);
/* 9 numbers each, row by row. T becomes transpose(matrix) x T x matrix. */
void shd_rotate_tensors(const shd_rotation *rotation, double *tensors, int64_t count);
/* Symmetric tensors of 6 numbers each: xx yy zz yz xz xy, with no factor 2, as for a stress. */
void shd_rotate_voigt(const shd_rotation *rotation, double *tensors, int64_t count);
