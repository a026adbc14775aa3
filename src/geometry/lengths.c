/* What follows from the lengths and directions of a list's edges. */
#include "geometry/graph.h"

/* Writes `count` lanes. All four are quicker than three, where the next edge overwrites the last.
 */
SHD_KERNEL void put_point(bool is_wide, void *array, int64_t edge, const shd_point *point,
                          size_t count) {
  shd_narrow_point narrow = __builtin_convertvector(*point, shd_narrow_point);
  if (is_wide)
    memcpy((double *)array + 3 * edge, point, count * sizeof(double));
  else
    memcpy((float *)array + 3 * edge, &narrow, count * sizeof(float));
}

SHD_KERNEL void put_measure(shd_edge_measure what, bool is_wide, void *array, int64_t edge,
                            const shd_measured *own, size_t lanes) {
  if (what != SHD_EDGE_LENGTH)
    put_point(is_wide, array, edge, what == SHD_EDGE_OFFSET ? &own->offset : &own->vector, lanes);
  else if (is_wide)
    ((double *)array)[edge] = sqrt(own->square);
  else
    ((float *)array)[edge] = (float)sqrt(own->square);
}

SHD_KERNEL void put_all_as(shd_graph graph, const shd_ruler *given, shd_edge_measure what,
                           bool is_wide, void *array) {
  shd_ruler ruler = *given;
  shd_measured own;
  for (int64_t atom = 0; atom < graph.atom_count; atom++) {
    int64_t edge = graph.starts[atom], end = graph.starts[atom + 1];
    shd_image wrap = graph.hits ? graph.wraps[atom] : (shd_image){0};
    shd_point from = SHD_POINT_OF(&ruler, atom);
    for (int64_t stop = shd_min(end, graph.edge_count - 1); edge < stop; edge++) {
      shd_ruler_measure(&ruler, &from, graph.images[graph.hits ? graph.hits[edge] : edge] + wrap,
                        &own);
      put_measure(what, is_wide, array, edge, &own, 4);
    }
    if (edge == end) continue;
    shd_ruler_measure(&ruler, &from, shd_graph_end(&graph, atom, edge), &own);
    put_measure(what, is_wide, array, edge, &own, 3);
  }
}

SHD_KERNEL void put_all_in(const shd_graph *graph, const shd_ruler *ruler, shd_edge_measure what,
                           shardeal_type type, void *array) {
  if (type == SHARDEAL_FLOAT64)
    put_all_as(*graph, ruler, what, true, array);
  else
    put_all_as(*graph, ruler, what, false, array);
}

SHD_KERNEL void put_all(const shd_graph *graph, const shd_ruler *ruler, shd_edge_measure what,
                        shardeal_type type, void *array) {
  if (what == SHD_EDGE_OFFSET)
    put_all_in(graph, ruler, SHD_EDGE_OFFSET, type, array);
  else if (what == SHD_EDGE_VECTOR)
    put_all_in(graph, ruler, SHD_EDGE_VECTOR, type, array);
  else
    put_all_in(graph, ruler, SHD_EDGE_LENGTH, type, array);
}

SHD_AVX2 static void put_all_avx2(const shd_graph *graph, const shd_ruler *ruler,
                                  shd_edge_measure what, shardeal_type type, void *array) {
  put_all(graph, ruler, what, type, array);
}

void shd_edges_write_measure(const void *list, const double *positions, const double *cell,
                             shd_edge_measure what, shardeal_type type, void *array) {
  shd_graph graph = shd_graph_load(list);
  shd_ruler ruler;
  shd_ruler_init(&ruler, positions, cell, graph.periodic);
  if (graph.simd)
    put_all_avx2(&graph, &ruler, what, type, array);
  else
    put_all(&graph, &ruler, what, type, array);
}

/* The list of the short edges takes the place of the lengths, as it overtakes none. */
void shd_angles_find(const void *list, const double *positions, const double *cell, double cutoff,
                     shd_angles *angles) {
  shd_graph graph = shd_graph_load(list);
  int64_t *edges = angles->edges, *starts = angles->starts, kept = starts[0] = 0;
  shd_edges_write_measure(list, positions, cell, SHD_EDGE_LENGTH, SHARDEAL_FLOAT64, edges);
  *angles = (shd_angles){0, graph.atom_count, starts, edges, graph.simd};
  for (int64_t atom = 0; atom < graph.atom_count; atom++) {
    for (int64_t edge = graph.starts[atom], end = graph.starts[atom + 1]; edge < end; edge++) {
      double length;
      memcpy(&length, edges + edge, sizeof length);
      edges[kept] = edge;
      kept += length < cutoff;
    }
    starts[atom + 1] = kept;
    angles->count += (kept - starts[atom]) * (kept - starts[atom] - 1);
  }
}
