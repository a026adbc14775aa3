/* A cell list: a frame's atoms, wrapped into the cell and sorted into bins. The bins are in a hash
 * table whose size follows the atoms, so empty space costs nothing. */
#pragma once

#include "base/memory.h"
#include "geometry/lattice.h"

/* The most atoms that look for their neighbours together. */
#define SHD_GROUP_SIZE 64

/* An atom, wrapped into the cell. */
typedef struct shd_grid_atom {
  double position[3]; /* the given one - wrap x cell */
  shd_image image;    /* that lies there: its shift is -wrap */
} shd_grid_atom;

typedef struct shd_bin {
  int64_t place[3];
  int32_t first, count; /* in the grid's `atoms` */
} shd_bin;

/* The bins along one vector of the lattice's basis. */
typedef struct shd_grid_axis {
  double scale[3]; /* scale . position, rounded down, is a place */
  int64_t period;  /* places in a cell, centred on 0. Out of reach on an axis that isn't periodic */
  int64_t reach;   /* an atom's neighbours lie within this many places of its own */
  int64_t span;    /* a bound on the places that atoms and their reach cover */
} shd_grid_axis;

/* Starts out zeroed, and can be built again and again. */
typedef struct shd_grid {
  shd_lattice lattice;
  const double *positions;
  int64_t atom_count;
  double cutoff;
  double slack;     /* a bound on what wrapping and rounding can change a distance by */
  double extent[3]; /* of the atoms, in basis vectors; at most 1 if periodic */
  shd_grid_axis axes[3];
  shd_grid_atom *atoms; /* bin by bin */
  shd_bin *groups;      /* the bins, cut into runs of at most SHD_GROUP_SIZE atoms */
  int64_t group_count;
  shd_bin *bins;     /* the hash table; a free entry has no atoms */
  int64_t bin_count; /* a power of 2 */
  bool is_compact;   /* whether the table has room for all places in the spans */
  struct {
    shd_buffer atoms, groups, bins, homes;
  } storage;
} shd_grid;

/* The grid keeps `positions`, without a copy. */
shardeal_status shd_grid_build(shd_grid *grid, const shd_lattice *lattice, const double *positions,
                               int64_t atom_count, double cutoff, shardeal_error *error);
void shd_grid_free(shd_grid *grid);

/* Moves a place into the cell, and returns the number of cells that it was away. */
static inline int64_t shd_grid_wrap(const shd_grid_axis *axis, int64_t *place) {
  int64_t from_edge = *place + axis->period / 2;
  if (from_edge >= 0 && from_edge < axis->period) return 0;
  int64_t cells = from_edge / axis->period - (from_edge % axis->period < 0);
  *place -= cells * axis->period;
  return cells;
}

/* The bin at a place inside the cell, or the free entry where it belongs. */
shd_bin *shd_grid_bin(const shd_grid *grid, const int64_t place[3]);
