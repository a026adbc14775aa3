/* A small frame's halo: its atoms, and those of their images that may lie within a cutoff of one.
 * They are sorted along the cell's tallest axis, so an atom's neighbours lie in one run of them. */
#pragma once

#include "geometry/graph.h"
#include "geometry/sieve.h"

/* Where an atom is among the images, and the run that holds its neighbours. */
typedef struct shd_halo_atom {
  int32_t own, first, end;
} shd_halo_atom;

/* Starts out zeroed, and can be built again and again. */
typedef struct shd_halo {
  int64_t count;     /* of the images: at most SHARDEAL_MAX_NEIGHBOURS, so no atom has too many */
  shd_image *images; /* if nothing is periodic, just the atoms, in order */
  shd_sieve sieve;   /* their points, closed */
  shd_image *wraps;  /* for each atom, as in a graph */
  shd_halo_atom *atoms;
  struct {
    shd_buffer images, points, wraps, atoms, homes, tiles, layer_images, layer_points;
  } storage;
} shd_halo;

/* Leaves `count` at 0 for a frame that is no case for it: one that has too many images, or so far
 * out or so skewed that the grid might refuse it. */
shardeal_status shd_halo_build(shd_halo *halo, const shd_lattice *lattice, const double *positions,
                               int32_t atom_count, double cutoff, shardeal_error *error);
void shd_halo_free(shd_halo *halo);
