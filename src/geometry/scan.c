/* The images around a group are gathered into short, dense arrays, which each atom of the group
 * then sweeps without a branch. So the memory is fixed, however many images are within reach. */
#include "geometry/scan.h"

#include <math.h>
#include <shardeal/neighbours.h>

#define CAPACITY 256

typedef struct image {
  int32_t number;
  int32_t shift[3]; /* from the atom's given position */
} image;

typedef struct scanner {
  const shd_grid *grid;
  const shd_edge_sink *sink;
  const shd_grid_atom *atoms; /* the group */
  int atom_count;
  int found[SHD_GROUP_SIZE]; /* each atom's edges so far */
  double centre[3], half[3]; /* of the box around the group */
  double inner, outer;       /* squared distances: surely inside the cutoff, and surely outside */
  int64_t crowded;           /* the result of the scan */
  int count;                 /* of the images gathered */
  double x[CAPACITY], y[CAPACITY], z[CAPACITY];
  image images[CAPACITY];
} scanner;

/* Decides a close call by the documented formula on the given positions. That is exactly
 * antisymmetric, so the two directions of an edge agree even at the cutoff itself. */
static bool is_edge(const shd_grid *grid, const shd_grid_atom *atom, const image *other) {
  const double *from = grid->positions + 3 * (int64_t)atom->number;
  const double *to = grid->positions + 3 * (int64_t)other->number;
  double shift[3], vector[3];
  for (int c = 0; c < 3; c++) shift[c] = other->shift[c] + atom->wrap[c];
  if (other->number == atom->number && shd_dot(shift, shift) == 0) return false;
  shd_combine(shift, grid->lattice.cell, vector);
  for (int c = 0; c < 3; c++) vector[c] += to[c] - from[c];
  return sqrt(shd_dot(vector, vector)) < grid->cutoff;
}

/* Lists the gathered images that are an atom's neighbours, and returns their number. */
static int sweep(const scanner *scan, const shd_grid_atom *atom, int hits[CAPACITY]) {
  double squares[CAPACITY];
#pragma omp simd
  for (int k = 0; k < scan->count; k++) {
    double x = scan->x[k] - atom->position[0];
    double y = scan->y[k] - atom->position[1];
    double z = scan->z[k] - atom->position[2];
    squares[k] = x * x + y * y + z * z;
  }
  int near = 0, found = 0;
  for (int k = 0; k < scan->count; k++) {
    hits[near] = k;
    near += squares[k] < scan->outer;
  }
  for (int h = 0; h < near; h++) {
    int k = hits[h];
    bool sure = squares[k] < scan->inner && scan->images[k].number != atom->number;
    if (sure || is_edge(scan->grid, atom, &scan->images[k])) hits[found++] = k;
  }
  return found;
}

static void write_edges(const scanner *scan, int member, const int *hits, int count) {
  shd_grid_atom atom = scan->atoms[member];
  int64_t first = scan->sink->starts[atom.number] + scan->found[member];
  int32_t *pair = scan->sink->pairs + 2 * first, *shift = scan->sink->shifts + 3 * first;
  for (int h = 0; h < count; h++, pair += 2, shift += 3) {
    image other = scan->images[hits[h]];
    pair[0] = atom.number;
    pair[1] = other.number;
    for (int c = 0; c < 3; c++) shift[c] = other.shift[c] + atom.wrap[c];
  }
}

static void flush(scanner *scan) {
  for (int a = 0; a < scan->atom_count && scan->crowded < 0; a++) {
    const shd_grid_atom *atom = &scan->atoms[a];
    int hits[CAPACITY];
    int count = sweep(scan, atom, hits);
    if (scan->sink->pairs) write_edges(scan, a, hits, count);
    scan->found[a] += count;
    if (scan->found[a] > SHARDEAL_MAX_NEIGHBOURS) scan->crowded = atom->number;
  }
  scan->count = 0;
}

/* From a coordinate to the group's box; 0 inside it. */
static double squared_gap(const scanner *scan, int c, double value) {
  double gap = fabs(value - scan->centre[c]) - scan->half[c];
  return gap * (gap + fabs(gap)) / 2;
}

/* Gathers those atoms of a bin, moved by whole basis vectors, that are near the group's box. */
static void gather(scanner *scan, const shd_bin *bin, const double cells[3]) {
  double shift[3], offset[3];
  shd_combine(cells, scan->grid->lattice.shifts, shift);
  shd_combine(shift, scan->grid->lattice.cell, offset);
  const int32_t whole[3] = {(int32_t)shift[0], (int32_t)shift[1], (int32_t)shift[2]};
  const shd_grid_atom *atom = scan->grid->atoms + bin->first, *end = atom + bin->count;
  int k = scan->count;
  for (; atom < end; atom++) {
    double x = atom->position[0] + offset[0];
    double y = atom->position[1] + offset[1];
    double z = atom->position[2] + offset[2];
    scan->x[k] = x;
    scan->y[k] = y;
    scan->z[k] = z;
    scan->images[k] =
        (image){atom->number,
                {whole[0] - atom->wrap[0], whole[1] - atom->wrap[1], whole[2] - atom->wrap[2]}};
    k += squared_gap(scan, 0, x) + squared_gap(scan, 1, y) + squared_gap(scan, 2, z) < scan->outer;
    if (k < CAPACITY) continue;
    scan->count = k;
    flush(scan);
    if (scan->crowded >= 0) return;
    k = 0;
  }
  scan->count = k;
}

/* Atoms that are close in space may be far apart in the output. */
static void prefetch_edges(const shd_edge_sink *sink, int32_t atom) {
  for (int64_t edge = sink->starts[atom]; edge < sink->starts[atom + 1]; edge += 5) {
    __builtin_prefetch(sink->pairs + 2 * edge, 1);
    __builtin_prefetch(sink->shifts + 3 * edge, 1);
  }
}

static void start(scanner *scan, const shd_grid *grid, const shd_bin *group,
                  const shd_edge_sink *sink) {
  scan->grid = grid;
  scan->sink = sink;
  scan->atoms = grid->atoms + group->first;
  scan->atom_count = group->count;
  scan->inner = (grid->cutoff - grid->slack) * (grid->cutoff - grid->slack);
  scan->outer = (grid->cutoff + grid->slack) * (grid->cutoff + grid->slack);
  scan->crowded = -1;
  scan->count = 0;
  for (int a = 0; a < group->count; a++) {
    scan->found[a] = 0;
    if (sink->pairs)
      prefetch_edges(sink, scan->atoms[a].number);
    else
      __builtin_prefetch(&sink->starts[scan->atoms[a].number + 1], 1);
  }
  for (int c = 0; c < 3; c++) {
    double low = INFINITY, high = -INFINITY;
    for (int a = 0; a < group->count; a++) {
      double value = scan->atoms[a].position[c];
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    scan->centre[c] = (high + low) / 2;
    scan->half[c] = (high - low) / 2;
  }
}

/* Sets the k-th place within reach of `own`, and returns its cell; k runs to 2 x reach. The own
 * place comes first, so that a crowded atom shows early. */
static double visit(const shd_grid_axis *axis, int64_t own, int64_t k, int64_t *place) {
  *place = own + (k <= axis->reach ? k : axis->reach - k);
  return (double)shd_grid_wrap(axis, place);
}

int64_t shd_scan_group(const shd_grid *grid, const shd_bin *group, const shd_edge_sink *sink) {
  scanner scan;
  start(&scan, grid, group, sink);
  const shd_grid_axis *axes = grid->axes;
  int64_t place[3];
  double cells[3];
  for (int64_t a = 0; a <= 2 * axes[0].reach; a++) {
    cells[0] = visit(&axes[0], group->place[0], a, &place[0]);
    for (int64_t b = 0; b <= 2 * axes[1].reach; b++) {
      cells[1] = visit(&axes[1], group->place[1], b, &place[1]);
      for (int64_t c = 0; c <= 2 * axes[2].reach; c++) {
        cells[2] = visit(&axes[2], group->place[2], c, &place[2]);
        const shd_bin *bin = shd_grid_bin(grid, place);
        if (bin->count > 0) gather(&scan, bin, cells);
        if (scan.crowded >= 0) return scan.crowded;
      }
    }
  }
  flush(&scan);
  for (int a = 0; a < group->count && !sink->pairs; a++)
    sink->starts[scan.atoms[a].number + 1] = scan.found[a];
  return scan.crowded;
}
