#include "geometry/lattice.h"

#include <math.h>
#include <string.h>

/* A cell is flat if its volume is below this share of that of a box with the same edges. */
#define FLAT 1e-10

static double length(const double vector[3]) {
  return sqrt(shd_dot(vector, vector));
}

static void cross(const double a[3], const double b[3], double product[3]) {
  product[0] = a[1] * b[2] - a[2] * b[1];
  product[1] = a[2] * b[0] - a[0] * b[2];
  product[2] = a[0] * b[1] - a[1] * b[0];
}

static void unit_normal(const double a[3], const double b[3], double normal[3]) {
  cross(a, b, normal);
  double size = length(normal);
  for (int c = 0; c < 3; c++) normal[c] /= size;
}

static shardeal_status add_vector(shd_lattice *lattice, int row, const double vector[3],
                                  shardeal_error *error) {
  double size = length(vector);
  if (!isfinite(size))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "cell vector %d is not finite: (%g, %g, %g)",
                         row, vector[0], vector[1], vector[2]);
  if (size == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "cell vector %d is zero, but that direction is periodic", row);
  int axis = lattice->periodic_count++;
  memcpy(lattice->cell[row], vector, sizeof lattice->cell[row]);
  memcpy(lattice->basis[axis], vector, sizeof lattice->basis[axis]);
  lattice->shifts[axis][row] = 1;
  return SHARDEAL_OK;
}

static void complete_basis(shd_lattice *lattice) {
  double(*basis)[3] = lattice->basis;
  if (lattice->periodic_count < 1) basis[0][0] = 1;
  if (lattice->periodic_count < 2) {
    double other[3] = {0};
    other[fabs(basis[0][0]) < fabs(basis[0][1]) ? 0 : 1] = 1;
    unit_normal(basis[0], other, basis[1]);
  }
  if (lattice->periodic_count < 3) unit_normal(basis[0], basis[1], basis[2]);
}

static double volume(const shd_lattice *lattice) {
  double normal[3];
  cross(lattice->basis[1], lattice->basis[2], normal);
  return shd_dot(lattice->basis[0], normal);
}

/* Replaces a basis vector by a combination that includes it once, if that is clearly shorter. */
static bool try_combination(shd_lattice *lattice, int axis, double of_next, double of_last) {
  const shd_lattice *old = lattice;
  double factors[3], vector[3], shift[3];
  factors[axis] = 1;
  factors[(axis + 1) % 3] = of_next;
  factors[(axis + 2) % 3] = of_last;
  shd_combine(factors, old->basis, vector);
  if (!(shd_dot(vector, vector) < 0.99 * shd_dot(old->basis[axis], old->basis[axis]))) return false;
  shd_combine(factors, old->shifts, shift);
  memcpy(lattice->basis[axis], vector, sizeof vector);
  memcpy(lattice->shifts[axis], shift, sizeof shift);
  return true;
}

/* The whole multiple of the vector `other` that shortens the vector `axis` most. */
static double best_multiple(const shd_lattice *lattice, int axis, int other) {
  if (other >= lattice->periodic_count) return 0;
  const double *along = lattice->basis[other];
  return -rint(shd_dot(lattice->basis[axis], along) / shd_dot(along, along));
}

static bool shorten(shd_lattice *lattice, int axis) {
  if (try_combination(lattice, axis, best_multiple(lattice, axis, (axis + 1) % 3), 0)) return true;
  if (try_combination(lattice, axis, 0, best_multiple(lattice, axis, (axis + 2) % 3))) return true;
  /* Three vectors at about 120 degrees lie almost in a plane, though no pair can be improved. */
  for (int signs = 0; signs < 4 && lattice->periodic_count == 3; signs++)
    if (try_combination(lattice, axis, signs & 1 ? 1 : -1, signs & 2 ? 1 : -1)) return true;
  return false;
}

/* Minkowski reduction, near enough. It ends, because each change shortens a vector by 0.5%. */
static void reduce(shd_lattice *lattice) {
  for (bool changed = true; changed;) {
    changed = false;
    for (int axis = 0; axis < lattice->periodic_count; axis++) changed |= shorten(lattice, axis);
  }
  for (int axis = 0; axis < lattice->periodic_count; axis++) {
    double detour = 0;
    for (int row = 0; row < 3; row++)
      detour += fabs(lattice->shifts[axis][row]) * length(lattice->cell[row]);
    lattice->skew = fmax(lattice->skew, detour / length(lattice->basis[axis]));
  }
}

static void invert(shd_lattice *lattice) {
  double scale = 1 / volume(lattice);
  for (int axis = 0; axis < 3; axis++) {
    double *row = lattice->reciprocal[axis];
    cross(lattice->basis[(axis + 1) % 3], lattice->basis[(axis + 2) % 3], row);
    for (int c = 0; c < 3; c++) row[c] *= scale;
  }
}

shardeal_status shd_lattice_init(shd_lattice *lattice, const double *cell, const bool *periodic,
                                 shardeal_error *error) {
  *lattice = (shd_lattice){.skew = 1};
  for (int64_t row = 0; row < 3 && periodic; row++) {
    if (!periodic[row]) continue;
    if (!cell)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a periodic frame needs a cell");
    shardeal_status status = add_vector(lattice, (int)row, cell + 3 * row, error);
    if (status) return status;
  }
  complete_basis(lattice);
  double box = length(lattice->basis[0]) * length(lattice->basis[1]) * length(lattice->basis[2]);
  if (!(fabs(volume(lattice)) > FLAT * box))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "the cell is flat: its periodic vectors are linearly dependent");
  reduce(lattice);
  invert(lattice);
  return SHARDEAL_OK;
}

double shd_lattice_own_images(const shd_lattice *lattice, double cutoff) {
  double images = 1;
  for (int axis = 0; axis < lattice->periodic_count; axis++) {
    double steps = cutoff / lattice->periodic_count / length(lattice->basis[axis]);
    images *= 2 * fmax(ceil(steps) - 1, 0) + 1;
  }
  return images - 1;
}
