#include "geometry/grid.h"

#include "base/arithmetic.h"
#include "base/hash.h"

#include <float.h>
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
  int32_t bin;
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
  grid->slack = 256 * DBL_EPSILON * grid->lattice.skew * (farthest + grid->cutoff);
  if (grid->slack < grid->cutoff / 16) return SHARDEAL_OK;
  return fail_position(grid, atom, "is too far out for float64 to resolve the cutoff", error);
}

/* The width at which bins hold ATOMS_PER_BIN, if the atoms fill their bounding box evenly. */
static double even_width(const shd_grid *grid) {
  double volume = 1;
  for (int a = 0; a < 3; a++) {
    const double *reciprocal = grid->lattice.reciprocal[a];
    double low = INFINITY, high = -INFINITY;
    for (int64_t atom = 0; atom < grid->atom_count; atom++) {
      double value = shd_dot(reciprocal, grid->positions + 3 * atom);
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    double extent = a < grid->lattice.periodic_count ? fmin(high - low, 1) : high - low;
    volume *= fmax(extent / sqrt(shd_dot(reciprocal, reciprocal)), grid->cutoff);
  }
  return cbrt(ATOMS_PER_BIN * volume / (double)shd_max(grid->atom_count, 1));
}

static shd_grid_axis lay_out_axis(const shd_grid *grid, int number, double width) {
  const double *reciprocal = grid->lattice.reciprocal[number];
  double height = 1 / sqrt(shd_dot(reciprocal, reciprocal));
  shd_grid_axis axis = {.period = (int64_t)ENDLESS, .reach = 1};
  double places = height / width; /* along one basis vector */
  if (number < grid->lattice.periodic_count) {
    places = fmax(floor(places), 1);
    axis.period = (int64_t)fmin(places, ENDLESS);
    axis.reach = (int64_t)ceil(places / height * (grid->cutoff + grid->slack));
  } else if (grid->atom_count <= SHD_GROUP_SIZE) { /* trying all pairs is faster than binning */
    places = 0;
    axis.reach = 0;
  }
  for (int c = 0; c < 3; c++) axis.scale[c] = places * reciprocal[c];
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

static shardeal_status make_room(shd_grid *grid, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t count = grid->atom_count;
  int64_t slots = 1;
  while (slots < 2 * count) slots *= 2;
  grid->slot_count = slots;
  grid->slots = shd_buffer_reserve(&grid->storage.slots, slots, sizeof(int32_t), &status, error);
  grid->bins = shd_buffer_reserve(&grid->storage.bins, count, sizeof(shd_bin), &status, error);
  grid->groups = shd_buffer_reserve(&grid->storage.groups, count, sizeof(shd_bin), &status, error);
  grid->atoms =
      shd_buffer_reserve(&grid->storage.atoms, count, sizeof(shd_grid_atom), &status, error);
  shd_buffer_reserve(&grid->storage.homes, count, sizeof(home), &status, error);
  return status;
}

/* A block of 4 x 4 x 4 places gets a run of slots, so that bins which are close in space are close
 * in memory. A probe steps over a whole run, by an odd number, which reaches every slot. */
int32_t *shd_grid_slot(const shd_grid *grid, const int64_t place[3]) {
  uint64_t mask = (uint64_t)grid->slot_count - 1, block = 0, inside = 0;
  for (int a = 0; a < 3; a++) {
    block = block * UINT64_C(0x9E3779B97F4A7C15) + (uint64_t)place[a] / 4;
    inside = inside * 4 + (uint64_t)place[a] % 4;
  }
  for (uint64_t probe = shd_mix(block) + inside;; probe += 65) {
    int32_t *slot = &grid->slots[probe & mask];
    if (*slot == 0) return slot;
    const int64_t *found = grid->bins[*slot - 1].place;
    if (found[0] == place[0] && found[1] == place[1] && found[2] == place[2]) return slot;
  }
}

static shardeal_status find_home(shd_grid *grid, int64_t atom, home *found, shardeal_error *error) {
  const shd_lattice *lattice = &grid->lattice;
  shd_bin bin = {0};
  double cells[3], wrap[3];
  for (int a = 0; a < 3; a++) {
    bin.place[a] = (int64_t)floor(shd_dot(grid->axes[a].scale, grid->positions + 3 * atom));
    cells[a] = (double)shd_grid_wrap(&grid->axes[a], &bin.place[a]);
  }
  shd_combine(cells, lattice->shifts, wrap);
  for (int c = 0; c < 3; c++) {
    if (fabs(wrap[c]) > SHD_MAX_SHIFT)
      return fail_position(grid, atom, "is too many cells away for int32 shifts", error);
    found->wrap[c] = (int32_t)wrap[c];
  }
  int32_t *slot = shd_grid_slot(grid, bin.place);
  if (*slot == 0) {
    grid->bins[grid->bin_count++] = bin;
    *slot = (int32_t)grid->bin_count;
  }
  found->bin = *slot - 1;
  grid->bins[found->bin].count++;
  return SHARDEAL_OK;
}

static shardeal_status find_homes(shd_grid *grid, double width, shardeal_error *error) {
  home *homes = grid->storage.homes.data;
  memset(grid->slots, 0, (size_t)grid->slot_count * sizeof *grid->slots);
  grid->bin_count = 0;
  shardeal_status status = lay_out_axes(grid, width, error);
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
  for (int64_t slot = 0; slot < grid->slot_count; slot++) {
    if (grid->slots[slot] == 0) continue;
    shd_bin *bin = &grid->bins[grid->slots[slot] - 1];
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
  shd_bin *bin = &grid->bins[found->bin];
  shd_grid_atom *atom = &grid->atoms[bin->first + bin->count++];
  double wrap[3] = {found->wrap[0], found->wrap[1], found->wrap[2]}, offset[3];
  shd_combine(wrap, lattice->cell, offset);
  for (int c = 0; c < 3; c++) atom->position[c] = grid->positions[3 * number + c] - offset[c];
  atom->number = (int32_t)number;
  memcpy(atom->wrap, found->wrap, sizeof atom->wrap);
}

shardeal_status shd_grid_build(shd_grid *grid, const shd_lattice *lattice, const double *positions,
                               int64_t atom_count, double cutoff, shardeal_error *error) {
  grid->lattice = *lattice;
  grid->positions = positions;
  grid->atom_count = atom_count;
  grid->cutoff = cutoff;
  shardeal_status status = measure_slack(grid, error);
  if (!status) status = make_room(grid, error);
  if (status) return status;
  double narrow = cutoff + grid->slack, width = fmax(even_width(grid), narrow);
  status = find_homes(grid, width, error);
  if (!status && width > narrow && is_clustered(grid)) status = find_homes(grid, narrow, error);
  if (status) return status;
  lay_out_bins(grid);
  const home *homes = grid->storage.homes.data;
  for (int64_t atom = 0; atom < atom_count; atom++) move_in(grid, atom, &homes[atom]);
  return SHARDEAL_OK;
}

void shd_grid_free(shd_grid *grid) {
  shd_buffer_free(&grid->storage.atoms);
  shd_buffer_free(&grid->storage.groups);
  shd_buffer_free(&grid->storage.bins);
  shd_buffer_free(&grid->storage.slots);
  shd_buffer_free(&grid->storage.homes);
}
