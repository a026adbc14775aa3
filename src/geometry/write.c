/* Writing a graph's integers out to a batch. An atom has few edges, so a loop that stopped just
 * at its last one would mostly be mispredicted. The loops write whole blocks instead, and the next
 * atom overwrites the surplus. Only near the frame's end do they go edge by edge. */
#include "base/simd.h"
#include "geometry/graph.h"

#include <string.h>

#define INDEX_BLOCK 16
#define SHIFT_BLOCK 8

/* What a sink's loops are compiled for. */
typedef struct index_form {
  bool is_wide; /* int64 */
  int64_t stride;
} index_form;

SHD_KERNEL void put_index(index_form form, void *row, int64_t place, int64_t value) {
  if (form.is_wide)
    ((int64_t *)row)[place * form.stride] = value;
  else
    ((int32_t *)row)[place * form.stride] = (int32_t)value;
}

SHD_KERNEL void put_centres(shd_graph graph, shd_index_sink sink, index_form form) {
  for (int64_t atom = 0; atom < graph.atom_count; atom++) {
    int64_t edge = graph.starts[atom], end = graph.starts[atom + 1];
    if (form.stride == 1 && end + INDEX_BLOCK <= graph.edge_count)
      for (; edge < end; edge += INDEX_BLOCK)
        for (int k = 0; k < INDEX_BLOCK; k++)
          put_index(form, sink.first, edge + k, sink.offset + atom);
    for (; edge < end; edge++) put_index(form, sink.first, edge, sink.offset + atom);
  }
}

SHD_KERNEL void put_neighbours(shd_graph graph, shd_index_sink sink, index_form form) {
  if (graph.hits && !shd_graph_is_periodic(&graph)) {
    for (int64_t edge = 0; edge < graph.edge_count; edge++)
      put_index(form, sink.second, edge, sink.offset + graph.hits[edge]);
  } else {
    for (int64_t edge = 0; edge < graph.edge_count; edge++)
      put_index(form, sink.second, edge, sink.offset + shd_graph_neighbour(&graph, edge));
  }
}

/* Writes the triplets of an edge with a run of arrivals, and returns the place after them. */
SHD_KERNEL int64_t put_run(shd_index_sink sink, index_form form, int64_t place, int64_t edge,
                           const int64_t *arrivals, int64_t count) {
  for (int64_t k = 0; k < count; k++)
    put_index(form, sink.first, place + k, sink.offset + arrivals[k]);
  for (int64_t k = 0; k < count; k++) put_index(form, sink.second, place + k, sink.offset + edge);
  return place + count;
}

SHD_KERNEL void put_triplets(shd_graph graph, shd_index_sink sink, index_form form) {
  int64_t place = 0;
  for (int64_t atom = 0; atom < graph.atom_count; atom++)
    for (int64_t edge = graph.starts[atom]; edge < graph.starts[atom + 1]; edge++) {
      int64_t first = graph.arrival_starts[atom], end = graph.arrival_starts[atom + 1];
      int64_t reverse = graph.reverses[edge];
      if (reverse >= 0) {
        place = put_run(sink, form, place, edge, graph.arrivals + first, reverse - first);
        first = reverse + 1;
      }
      place = put_run(sink, form, place, edge, graph.arrivals + first, end - first);
    }
}

SHD_KERNEL void put_angles(shd_angles angles, shd_index_sink sink, index_form form) {
  shd_index_sink turned = {sink.second, sink.first, .offset = sink.offset};
  for (int64_t atom = 0, place = 0; atom < angles.atom_count; atom++) {
    const int64_t *own = angles.edges + angles.starts[atom];
    for (int64_t k = 0, count = angles.starts[atom + 1] - angles.starts[atom]; k < count; k++) {
      place = put_run(turned, form, place, own[k], own, k);
      place = put_run(turned, form, place, own[k], own + k + 1, count - k - 1);
    }
  }
}

/* What is written: angles, or else a graph's triplets or edges. */
typedef struct pairs {
  const shd_graph *graph;
  bool are_triplets;
  const shd_angles *angles;
} pairs;

SHD_KERNEL void put_pairs_as(pairs what, const shd_index_sink *sink, index_form form) {
  if (what.angles) {
    put_angles(*what.angles, *sink, form);
  } else if (what.are_triplets) {
    put_triplets(*what.graph, *sink, form);
  } else {
    put_centres(*what.graph, *sink, form);
    put_neighbours(*what.graph, *sink, form);
  }
}

SHD_KERNEL void put_pairs(pairs what, const shd_index_sink *sink) {
  bool is_wide = sink->type == SHARDEAL_INT64;
  if (is_wide && sink->stride == 1)
    put_pairs_as(what, sink, (index_form){true, 1});
  else if (is_wide)
    put_pairs_as(what, sink, (index_form){true, sink->stride});
  else if (sink->stride == 1)
    put_pairs_as(what, sink, (index_form){false, 1});
  else
    put_pairs_as(what, sink, (index_form){false, sink->stride});
}

SHD_AVX2 static void put_pairs_avx2(pairs what, const shd_index_sink *sink) {
  put_pairs(what, sink);
}

static void write_pairs(pairs what, bool simd, const shd_index_sink *sink) {
  if (simd)
    put_pairs_avx2(what, sink);
  else
    put_pairs(what, sink);
}

void shd_angles_write(const shd_angles *angles, const shd_index_sink *sink) {
  write_pairs((pairs){.angles = angles}, angles->simd, sink);
}

void shd_graph_write_index(const shd_graph *graph, const shd_index_sink *sink) {
  write_pairs((pairs){.graph = graph}, graph->simd, sink);
}

void shd_edges_write_index(const void *list, const shd_index_sink *sink) {
  shd_graph graph = shd_graph_load(list);
  shd_graph_write_index(&graph, sink);
}

void shd_edges_write_triplets(const void *list, const shd_index_sink *sink) {
  shd_graph graph = shd_graph_load(list);
  write_pairs((pairs){&graph, .are_triplets = true}, graph.simd, sink);
}

/* A block stores whole images: the next edge's shift overwrites the atom's number. */
static void put_shifts(shd_graph graph, int32_t *shifts) {
  for (int64_t atom = 0; atom < graph.atom_count; atom++) {
    int64_t edge = graph.starts[atom], end = graph.starts[atom + 1];
    if (graph.hits && end + SHIFT_BLOCK <= graph.edge_count) {
      shd_image wrap = graph.wraps[atom];
      for (; edge < end; edge += SHIFT_BLOCK)
        for (int k = 0; k < SHIFT_BLOCK; k++) {
          shd_image image = graph.images[graph.hits[edge + k]] + wrap;
          memcpy(shifts + 3 * (edge + k), &image, sizeof image);
        }
    }
    for (; edge < end; edge++) {
      shd_image image = shd_graph_end(&graph, atom, edge);
      memcpy(shifts + 3 * edge, &image, 3 * sizeof *shifts);
    }
  }
}

void shd_graph_write_shifts(const shd_graph *graph, int32_t *shifts) {
  if (shd_graph_is_periodic(graph))
    put_shifts(*graph, shifts);
  else if (graph->edge_count > 0)
    memset(shifts, 0, (size_t)graph->edge_count * 3 * sizeof *shifts);
}

void shd_edges_write_shifts(const void *list, int32_t *shifts) {
  shd_graph graph = shd_graph_load(list);
  shd_graph_write_shifts(&graph, shifts);
}
