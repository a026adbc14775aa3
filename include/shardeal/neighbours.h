/* Neighbour lists: the pairs of atoms that are closer than a cutoff. Local, and needs no MPI. */
#ifndef SHARDEAL_NEIGHBOURS_H
#define SHARDEAL_NEIGHBOURS_H

#include <shardeal/type.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARDEAL_MAX_NEIGHBOURS 16384 /* of one atom, periodic images included */

/* Edge e runs from atom i = pairs[2e] to an image of atom j = pairs[2e + 1]. Its vector is
 * positions[j] - positions[i] + shift x cell, for the positions as they were given.
 * Every edge is there in both directions. i never falls, and the order depends on the input alone.
 *
 * Which pairs are edges is exact. With each operation rounded to float64, from left to right,
 *   v = (positions[j] - positions[i]) + (shift[0] cell[0] + shift[1] cell[1] + shift[2] cell[2])
 * is an edge if sqrt(v[0] v[0] + v[1] v[1] + v[2] v[2]) < cutoff, unless i = j and the shift is 0.
 */
typedef struct shardeal_edges {
  int64_t count;
  const int32_t *pairs;  /* [count, 2] */
  const int32_t *shifts; /* [count, 3]: whole cell vectors; 0 in a direction that isn't periodic */
} shardeal_edges;

/* A search keeps its memory from frame to frame, so a warm one allocates nothing. */
typedef struct shardeal_neighbours shardeal_neighbours;

/* The cutoff must be positive and finite. */
SHARDEAL_CHECKED shardeal_status shardeal_neighbours_create(double cutoff,
                                                            shardeal_neighbours **search,
                                                            shardeal_error *error);
SHARDEAL_API void shardeal_neighbours_destroy(shardeal_neighbours *search);

/* The most OpenMP threads that share a large frame. 0, the default, leaves that to OpenMP. */
SHARDEAL_CHECKED shardeal_status shardeal_neighbours_set_threads(shardeal_neighbours *search,
                                                                 int threads,
                                                                 shardeal_error *error);

/* Finds the edges of one frame: all that are shorter than the cutoff, to all periodic images, an
 * atom's own too. They are valid until the search is used again or destroyed.
 *   positions  [atom_count, 3]; they needn't lie inside the cell
 *   cell       [3, 3], a vector per row. Only the periodic ones are read, so the rest may be 0
 *   periodic   [3], or NULL for none. `cell` may be NULL if none is periodic
 * SHARDEAL_ERROR_DATA is for a number that isn't finite, periodic vectors that are zero or
 * dependent, an atom so far out that float64 blurs the cutoff or its shifts pass int32, an atom
 * with more than SHARDEAL_MAX_NEIGHBOURS, and two atoms at one place: an edge that is no longer
 * than 1e-6 of its atoms' largest coordinate, and no longer than 1e-5 of the cutoff. */
SHARDEAL_CHECKED shardeal_status shardeal_neighbours_find(
    shardeal_neighbours *search, const double *positions, int64_t atom_count, const double *cell,
    const bool *periodic, const shardeal_edges **edges, shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
