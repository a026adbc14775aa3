/* Edges for batches, in two phases, because a batch's size must be known before it is written.
 * A search finds a frame's edges and appends them to a buffer as a compact *edge list*. Later, any
 * thread writes the list out to its place in a batch. The set of edges, and their order, are those
 * of shardeal_neighbours_find; a cap and cutoffs by pair only take edges away. */
#pragma once

#include "base/memory.h"

#include <shardeal/type.h>

/* With `keep_ties`, squared distances that differ by no more than this are a tie. */
#define SHD_TIE_TOLERANCE 0.01

#define SHD_ELEMENT_SLOTS 128 /* the last is for all numbers that are no element */

/* An edge from i's element to j's stays if its squared length is below limits[i][j]. */
typedef struct shd_pair_cutoffs {
  double limits[SHD_ELEMENT_SLOTS][SHD_ELEMENT_SLOTS];
} shd_pair_cutoffs;

typedef struct shd_edge_rule {
  double cutoff;
  /* If above 0, each atom i keeps that many edges (i, j): the shortest by squared distance, then
   * those with the lowest j, then with the lowest shift. */
  int64_t max_neighbours;
  bool keep_ties; /* keep all up to the first that the cap would cut, and those that tie with it */
  bool triplets;  /* count them, and make lists that can write them */
  bool simd;      /* whether AVX2 may be chosen. It changes no result */
  const shd_pair_cutoffs *pairs; /* or NULL. They come before the cap */
} shd_edge_rule;

/* One frame, as shardeal_neighbours_find takes it. */
typedef struct shd_atoms {
  const double *positions;
  int64_t count;
  const double *cell;
  const bool *periodic;
  const uint8_t *elements; /* each atom's slot, under cutoffs by pair */
} shd_atoms;

typedef struct shd_edge_counts {
  int64_t edges;    /* that are left after the cap */
  int64_t cut;      /* by the cap */
  int64_t triplets; /* 0 unless the rule asks for them */
  int64_t bytes;    /* of the edge list, a multiple of 16. 0 if none was made */
} shd_edge_counts;

/* For one thread at a time. It keeps its memory, so a warm one allocates nothing. */
typedef struct shd_edge_search shd_edge_search;

/* Refuses a cutoff that isn't positive and finite. */
shardeal_status shd_edge_search_create(const shd_edge_rule *rule, shd_edge_search **search,
                                       shardeal_error *error);
void shd_edge_search_destroy(shd_edge_search *search);

/* Puts the frame's edge list `at` bytes into `lists`, which grows if it must and keeps the bytes
 * before. `at` is a multiple of 16. A list holds no pointer, so it may move. At most `threads`
 * OpenMP threads share a large frame; 0 leaves that to OpenMP.
 * The errors are those of shardeal_neighbours_find. */
shardeal_status shd_edges_find(shd_edge_search *search, const shd_atoms *atoms, int threads,
                               shd_buffer *lists, int64_t at, shd_edge_counts *counts,
                               shardeal_error *error);

/* The same counts and errors, for less work, and with no list. */
shardeal_status shd_edges_count(shd_edge_search *search, const shd_atoms *atoms, int threads,
                                shd_edge_counts *counts, shardeal_error *error);

/* About the memory that a search keeps after a frame with so many atoms and, after the cap, edges.
 * That includes the frame's edge list, and one copy of it. */
double shd_edge_search_bytes(const shd_edge_rule *rule, double atoms, double edges, int threads);

/* The functions below write the frame's own rows, and touch no other byte. */

/* Pair p goes to first[p x stride] and second[p x stride], with `offset` added to both. So a [2, E]
 * array has the stride 1, and an [E, 2] array the stride 2, with `second` just after `first`. */
typedef struct shd_index_sink {
  void *first, *second;
  shardeal_type type; /* int32 or int64. The caller sees to it that the values fit */
  int64_t stride, offset;
} shd_index_sink;

/* Each edge's atoms, i and j. */
void shd_edges_write_index(const void *list, const shd_index_sink *sink);

/* [E, 3] */
void shd_edges_write_shifts(const void *list, int32_t *shifts);

typedef enum shd_edge_measure {
  SHD_EDGE_OFFSET, /* [E, 3]: shift x cell */
  SHD_EDGE_VECTOR, /* [E, 3]: positions[j] - positions[i] + offset */
  SHD_EDGE_LENGTH, /* [E] */
  SHD_EDGE_MEASURES
} shd_edge_measure;

/* Computes in float64, and writes that or float32. `positions` and `cell` are the frame's, perhaps
 * rotated. Only the cell's periodic vectors are read. */
void shd_edges_write_measure(const void *list, const double *positions, const double *cell,
                             shd_edge_measure what, shardeal_type type, void *array);

/* For each edge (j, i) in order, and each edge (k, j) in order that isn't its reverse: the number
 * of (k, j) to `first`, and that of (j, i) to `second`. The rule must have asked for triplets. */
void shd_edges_write_triplets(const void *list, const shd_index_sink *sink);

/* Angles: the ordered pairs of two edges that start at one atom, and are both short. */
typedef struct shd_angles {
  int64_t count, atom_count;
  int64_t *starts; /* [atom_count + 1]: each atom's run of `edges` */
  int64_t *edges;  /* the short ones; it needs room for all */
  bool simd;
} shd_angles;

/* Fills in angles that have their two arrays. `positions` and `cell` are those of the search. */
void shd_angles_find(const void *list, const double *positions, const double *cell, double cutoff,
                     shd_angles *angles);

/* Sorted by the first edge, and then by the second. */
void shd_angles_write(const shd_angles *angles, const shd_index_sink *sink);
