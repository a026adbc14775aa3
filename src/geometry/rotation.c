#include "geometry/rotation.h"

#include "base/hash.h"
#include "base/roles.h"
#include "geometry/lattice.h"

#include <string.h>

/* A point that is uniform in the four-dimensional ball has a uniform direction, and so is the
 * quaternion of a uniform rotation. Drawing it by rejection needs no function that differs between
 * machines. Returns its squared length. */
static double draw_quaternion(uint64_t key, double q[4]) {
  for (uint64_t counter = 0;;) {
    double square = 0;
    for (int k = 0; k < 4; k++) {
      q[k] = (double)(shd_hash(key, counter++) >> 11) * 0x1p-52 - 1;
      square += q[k] * q[k];
    }
    if (square > 0 && square < 1) return square;
  }
}

shd_rotation shd_rotation_draw(uint64_t key) {
  double q[4];
  double s = 2 / draw_quaternion(key, q), w = q[0], x = q[1], y = q[2], z = q[3];
  return (shd_rotation){{{1 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)},
                         {s * (x * y - w * z), 1 - s * (x * x + z * z), s * (y * z + w * x)},
                         {s * (x * z + w * y), s * (y * z - w * x), 1 - s * (x * x + y * y)}}};
}

void shd_rotate_vectors(const shd_rotation *rotation, double *vectors, int64_t count) {
  for (double *vector = vectors; count-- > 0; vector += 3) {
    double turned[3];
    shd_combine(vector, rotation->matrix, turned);
    memcpy(vector, turned, sizeof turned);
  }
}

void shd_rotate_tensors(const shd_rotation *rotation, double *tensors, int64_t count) {
  for (double *tensor = tensors; count-- > 0; tensor += 9) {
    shd_rotate_vectors(rotation, tensor, 3);
    for (int c = 0; c < 3; c++) {
      double column[3] = {tensor[c], tensor[3 + c], tensor[6 + c]};
      shd_rotate_vectors(rotation, column, 1);
      for (int row = 0; row < 3; row++) tensor[3 * row + c] = column[row];
    }
  }
}

void shd_rotate_voigt(const shd_rotation *rotation, double *tensors, int64_t count) {
  for (double *tensor = tensors; count-- > 0; tensor += 6) {
    double full[9];
    for (int k = 0; k < 9; k++) full[k] = tensor[shardeal_voigt_place[k]];
    shd_rotate_tensors(rotation, full, 1);
    for (int k = 0; k < 9; k++) tensor[shardeal_voigt_place[k]] = full[k];
  }
}
