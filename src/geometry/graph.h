/* A frame's edges in compact form: what a search makes, and what an edge list stores. */
#pragma once

#include "geometry/edges.h"
#include "geometry/ruler.h"

/* It owns none of its arrays. */
typedef struct shd_graph {
  int64_t atom_count, edge_count, image_count;
  int64_t cut_count; /* the edges that a cap took away. A list doesn't store these two */
  bool is_thinned;   /* an edge may lack its reverse */
  bool periodic[3];
  bool simd;       /* whether to write it with AVX2 */
  int64_t *starts; /* [atom_count + 1]: atom i has the edges from starts[i] up to starts[i + 1] */

  /* Edge e ends at images[e]. But the atoms of a small frame share their images, and then edge e of
   * atom i ends at images[hits[e]] + wraps[i]. If nothing is periodic, image k is then atom k. */
  shd_image *images;
  shd_image *wraps; /* [atom_count], or NULL */
  uint16_t *hits;   /* [edge_count], or NULL */

  /* For triplets, or NULL. */
  int64_t *arrival_starts; /* [atom_count + 1]: each atom's run of `arrivals` */
  int64_t *arrivals;       /* [edge_count]: the edges, sorted by the atom that they end at */
  int64_t *reverses;       /* [edge_count]: where an edge's reverse is in `arrivals`, or -1 */
} shd_graph;

static inline bool shd_graph_is_periodic(const shd_graph *graph) {
  return graph->periodic[0] || graph->periodic[1] || graph->periodic[2];
}

static inline int64_t shd_graph_degree(const shd_graph *graph, int64_t atom) {
  return graph->starts[atom + 1] - graph->starts[atom];
}

/* The atom that an edge ends at. */
static inline int32_t shd_graph_neighbour(const shd_graph *graph, int64_t edge) {
  return graph->images[graph->hits ? graph->hits[edge] : edge][SHD_ATOM];
}

/* That atom with the edge's shift, given the atom that the edge starts at. */
static inline shd_image shd_graph_end(const shd_graph *graph, int64_t atom, int64_t edge) {
  return graph->hits ? graph->images[graph->hits[edge]] + graph->wraps[atom] : graph->images[edge];
}

/* Why a frame is refused: `atom` is at the same place as `twin`, or else has too many neighbours.
 */
typedef struct shd_flaw {
  int64_t atom, twin; /* -1 for none */
} shd_flaw;
#define SHD_NO_FLAW ((shd_flaw){-1, -1})

/* Decides close calls. Keeps those of an atom's hits that the formula makes edges, and returns
 * their number. The atom itself is not among them. Sets `flaw` if one is at the atom's place. */
int64_t shd_keep_edges(const double *positions, const shd_lattice *lattice, double cutoff,
                       int64_t atom, shd_image wrap, const shd_image *images, uint16_t *hits,
                       int64_t count, shd_flaw *flaw);

/* Copies a graph into an edge list, as shd_edges_find describes, and gives its size. */
shardeal_status shd_graph_store(const shd_graph *graph, shd_buffer *lists, int64_t at,
                                int64_t *bytes, shardeal_error *error);

/* The graph in an edge list, for reading only. */
shd_graph shd_graph_load(const void *list);

void shd_graph_write_index(const shd_graph *graph, const shd_index_sink *sink);
void shd_graph_write_shifts(const shd_graph *graph, int32_t *shifts);
