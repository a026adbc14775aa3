#include "geometry/grid.h"

#include "base/arithmetic.h"
#include "base/hash.h"

#include <math.h>
#include <string.h>

/* The period of an axis without one. The check on the slack keeps all places far below it. */
#define ENDLESS 0x1p60

/* Visiting a bin costs as much as trying several atoms, so thin frames get bins wider than the
 * cutoff. These are the atoms aimed at, and the most that an atom may on average share one with. */
#define ATOMS_PER_BIN 5
#define MOST_BIN_MATES 24

/* Where an atom goes, before the atoms are sorted. */
typedef struct home {
  shd_bin *bin;
  int32_t wrap[3];
} home;

static shardeal_status fail_position(const shd_grid *grid, int64_t atom, const char *problem,
                                     shardeal_error *error) {
  const double *position = grid->positions + 3 * atom;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "atom %" PRId64 " at (%g, %g, %g) %s", atom,
                       position[0], position[1], position[2], problem);
}

static shardeal_status measure_slack(shd_grid *grid, shardeal_error *error) {
  double farthest = 0;
  int64_t atom = 0;
  for (int64_t k = 0; k < 3 * grid->atom_count; k++) {
    double size = fabs(grid->positions[k]);
    if (size <= farthest) continue;
    if (!isfinite(size)) return fail_position(grid, k / 3, "has no finite position", error);
    farthest = size;
    atom = k / 3;
  }
  grid->slack = shd_lattice_slack(&grid->lattice, farthest + grid->cutoff);
  if (grid->slack < grid->cutoff / 16) return SHARDEAL_OK;
  return fail_position(grid, atom, "is too far out for float64 to resolve the cutoff", error);
}

static void measure_extent(shd_grid *grid) {
  for (int a = 0; a < 3; a++) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t atom = 0; atom < grid->atom_count; atom++) {
      double value = shd_dot(grid->lattice.reciprocal[a], grid->positions + 3 * atom);
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    grid->extent[a] = fmin(fmax(high - low, 0), a < grid->lattice.periodic_count ? 1 : INFINITY);
  }
}

/* How far apart the faces of the cell are that a basis vector joins. */
static double height(const shd_grid *grid, int axis) {
  return 1 / sqrt(shd_dot(grid->lattice.reciprocal[axis], grid->lattice.reciprocal[axis]));
}

/* The width at which bins hold ATOMS_PER_BIN, if the atoms fill their extent evenly. The last
 * digits of cbrt differ between machines, and would reorder the edges of a perfect lattice. */
static double even_width(const shd_grid *grid) {
  double volume = 1;
  for (int a = 0; a < 3; a++) volume *= fmax(grid->extent[a] * height(grid, a), grid->cutoff);
  return (float)cbrt(ATOMS_PER_BIN * volume / (double)shd_max(grid->atom_count, 1));
}

static shd_grid_axis lay_out_axis(const shd_grid *grid, int number, double width) {
  shd_grid_axis axis = {.period = (int64_t)ENDLESS, .reach = 0, .span = 1};
  double places = height(grid, number) / width; /* along one basis vector */
  if (number < grid->lattice.periodic_count) {
    places = fmax(floor(places), 1);
    axis.period = axis.span = (int64_t)fmin(places, ENDLESS);
    axis.reach = (int64_t)ceil(places / height(grid, number) * (grid->cutoff + grid->slack));
  } else if (grid->atom_count > SHD_GROUP_SIZE) {
    axis.reach = 1;
    axis.span = (int64_t)(places * grid->extent[number]) + 4;
  } else { /* trying all pairs is faster than binning */
    places = 0;
  }
  for (int c = 0; c < 3; c++) axis.scale[c] = places * grid->lattice.reciprocal[number][c];
  return axis;
}

static shardeal_status lay_out_axes(shd_grid *grid, double width, shardeal_error *error) {
  for (int number = 0; number < 3; number++) {
    grid->axes[number] = lay_out_axis(grid, number, width);
    const double *shift = grid->lattice.shifts[number];
    if (3 * (double)grid->axes[number].reach * sqrt(shd_dot(shift, shift)) > SHD_MAX_SHIFT)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the cell is so skewed that its shifts don't fit in int32");
  }
  return SHARDEAL_OK;
}

static shardeal_status clear_bins(shd_grid *grid, shardeal_error *error) {
  const shd_grid_axis *axes = grid->axes;
  int64_t places = shd_multiply(shd_multiply(axes[0].span, axes[1].span), axes[2].span);
  int64_t most = 1; /* reserved whatever the frame's shape, so that a warm grid never grows */
  while (most < 2 * grid->atom_count) most *= 2;
  grid->is_compact = places <= most;
  grid->bin_count = most;
  while (grid->bin_count / 2 >= places) grid->bin_count /= 2;
  shardeal_status status = SHARDEAL_OK;
  grid->bins = shd_buffer_reserve(&grid->storage.bins, most, sizeof(shd_bin), &status, error);
  if (!status) memset(grid->bins, 0, (size_t)grid->bin_count * sizeof(shd_bin));
  return status;
}

/* Bins that are close in space should be close in memory. A compact table is a plain array, without
 * collisions. Otherwise each block of 4 x 4 x 4 places gets a run of entries. */
static uint64_t hash(const shd_grid *grid, const int64_t place[3]) {
  uint64_t block = 0, inside = 0;
  if (grid->is_compact) {
    for (int a = 0; a < 3; a++) inside = inside * (uint64_t)grid->axes[a].span + (uint64_t)place[a];
    return inside;
  }
  for (int a = 0; a < 3; a++) {
    block = block * UINT64_C(0x9E3779B97F4A7C15) + (uint64_t)place[a] / 4;
    inside = inside * 4 + (uint64_t)place[a] % 4;
  }
  return shd_mix(block) + inside;
}

/* A probe steps over a whole block, by an odd number, which reaches every entry. */
shd_bin *shd_grid_bin(const shd_grid *grid, const int64_t place[3]) {
  for (uint64_t probe = hash(grid, place);; probe += 65) {
    shd_bin *bin = &grid->bins[probe & (uint64_t)(grid->bin_count - 1)];
    if (grid->is_compact || bin->count == 0 || memcmp(bin->place, place, sizeof bin->place) == 0)
      return bin;
  }
}

static shardeal_status find_home(shd_grid *grid, int64_t atom, home *found, shardeal_error *error) {
  const shd_lattice *lattice = &grid->lattice;
  int64_t place[3];
  double cells[3], wrap[3];
  for (int a = 0; a < 3; a++) {
    place[a] = (int64_t)floor(shd_dot(grid->axes[a].scale, grid->positions + 3 * atom));
    cells[a] = (double)shd_grid_wrap(&grid->axes[a], &place[a]);
  }
  shd_combine(cells, lattice->shifts, wrap);
  for (int c = 0; c < 3; c++) {
    if (fabs(wrap[c]) > SHD_MAX_SHIFT)
      return fail_position(grid, atom, "is too many cells away for int32 shifts", error);
    found->wrap[c] = (int32_t)wrap[c];
  }
  found->bin = shd_grid_bin(grid, place);
  memcpy(found->bin->place, place, sizeof place);
  found->bin->count++;
  return SHARDEAL_OK;
}

static shardeal_status find_homes(shd_grid *grid, double width, shardeal_error *error) {
  home *homes = grid->storage.homes.data;
  shardeal_status status = lay_out_axes(grid, width, error);
  if (!status) status = clear_bins(grid, error);
  for (int64_t atom = 0; atom < grid->atom_count && !status; atom++)
    status = find_home(grid, atom, &homes[atom], error);
  return status;
}

static bool is_clustered(const shd_grid *grid) {
  int64_t mates = 0;
  for (int64_t b = 0; b < grid->bin_count; b++)
    mates += (int64_t)grid->bins[b].count * grid->bins[b].count;
  return mates > MOST_BIN_MATES * grid->atom_count;
}

/* Gives each bin its run of `atoms`, still empty, and cuts the runs into groups. */
static void lay_out_bins(shd_grid *grid) {
  int32_t first = 0;
  grid->group_count = 0;
  for (shd_bin *bin = grid->bins; bin < grid->bins + grid->bin_count; bin++) {
    bin->first = first;
    while (bin->count > 0) {
      shd_bin *group = &grid->groups[grid->group_count++];
      *group = *bin;
      group->first = first;
      group->count = (int32_t)shd_min(bin->count, SHD_GROUP_SIZE);
      first += group->count;
      bin->count -= group->count;
    }
  }
}

static void move_in(shd_grid *grid, int64_t number, const home *found) {
  const shd_lattice *lattice = &grid->lattice;
  shd_grid_atom *atom = &grid->atoms[found->bin->first + found->bin->count++];
  double wrap[3] = {found->wrap[0], found->wrap[1], found->wrap[2]}, offset[3];
  shd_combine(wrap, lattice->cell, offset);
  for (int c = 0; c < 3; c++) atom->position[c] = grid->positions[3 * number + c] - offset[c];
  atom->image = (shd_image){-found->wrap[0], -found->wrap[1], -found->wrap[2], (int32_t)number};
}

shardeal_status shd_grid_build(shd_grid *grid, const shd_lattice *lattice, const double *positions,
                               int64_t atom_count, double cutoff, shardeal_error *error) {
  grid->lattice = *lattice;
  grid->positions = positions;
  grid->atom_count = atom_count;
  grid->cutoff = cutoff;
  shardeal_status status = measure_slack(grid, error);
  grid->groups =
      shd_buffer_reserve(&grid->storage.groups, atom_count, sizeof(shd_bin), &status, error);
  grid->atoms =
      shd_buffer_reserve(&grid->storage.atoms, atom_count, sizeof(shd_grid_atom), &status, error);
  const home *homes =
      shd_buffer_reserve(&grid->storage.homes, atom_count, sizeof(home), &status, error);
  if (status) return status;
  measure_extent(grid);
  double narrow = cutoff + grid->slack, width = fmax(even_width(grid), narrow);
  status = find_homes(grid, width, error);
  if (!status && width > narrow && is_clustered(grid)) status = find_homes(grid, narrow, error);
  if (status) return status;
  lay_out_bins(grid);
  for (int64_t atom = 0; atom < atom_count; atom++) move_in(grid, atom, &homes[atom]);
  return SHARDEAL_OK;
}

void shd_grid_free(shd_grid *grid) {
  shd_buffer_free(&grid->storage.atoms);
  shd_buffer_free(&grid->storage.groups);
  shd_buffer_free(&grid->storage.bins);
  shd_buffer_free(&grid->storage.homes);
}
