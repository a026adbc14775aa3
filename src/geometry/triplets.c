#include "geometry/triplets.h"

#include <string.h>

int64_t shd_count_symmetric_triplets(const shd_graph *graph) {
  int64_t triplets = 0;
  for (int64_t atom = 0; atom < graph->atom_count; atom++) {
    int64_t edges = shd_graph_degree(graph, atom);
    triplets += edges * (edges - 1);
  }
  return triplets;
}

/* A counting sort. `arrival_starts` has one spare entry, so that it can serve as the cursors. */
static void sort_arrivals(shd_graph *graph) {
  int64_t *starts = graph->arrival_starts;
  memset(starts, 0, (size_t)(graph->atom_count + 2) * sizeof *starts);
  for (int64_t edge = 0; edge < graph->edge_count; edge++)
    starts[(int64_t)shd_graph_neighbour(graph, edge) + 2]++;
  for (int64_t atom = 0; atom < graph->atom_count; atom++) starts[atom + 2] += starts[atom + 1];
  for (int64_t edge = 0; edge < graph->edge_count; edge++)
    graph->arrivals[starts[shd_graph_neighbour(graph, edge) + 1]++] = edge;
}

/* An atom's arrivals rise, so those from one neighbour lie together. */
static int64_t find_reverse(const shd_graph *graph, int64_t atom, int64_t edge) {
  shd_image there = shd_graph_end(graph, atom, edge);
  int64_t other = there[SHD_ATOM], lowest = graph->starts[other];
  int64_t place = graph->arrival_starts[atom], end = graph->arrival_starts[atom + 1];
  if (place < end && graph->arrivals[place] < lowest)
    place += shd_find_run(graph->arrivals + place, end - place, lowest - 1) + 1;
  for (; place < end && graph->arrivals[place] < graph->starts[other + 1]; place++) {
    shd_image back = shd_graph_end(graph, other, graph->arrivals[place]);
    if (((back[0] + (int64_t)there[0]) | (back[1] + (int64_t)there[1]) |
         (back[2] + (int64_t)there[2])) == 0)
      return place;
  }
  return -1;
}

shardeal_status shd_graph_link(shd_graph *graph, shd_buffer *storage, int64_t *triplets,
                               shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  graph->arrivals = shd_buffer_reserve(storage, 2 * graph->edge_count + graph->atom_count + 2,
                                       sizeof(int64_t), &status, error);
  if (status) return status;
  graph->reverses = graph->arrivals + graph->edge_count;
  graph->arrival_starts = graph->reverses + graph->edge_count;
  sort_arrivals(graph);
  *triplets = 0;
  for (int64_t atom = 0; atom < graph->atom_count; atom++) {
    int64_t arrivals = graph->arrival_starts[atom + 1] - graph->arrival_starts[atom];
    for (int64_t edge = graph->starts[atom]; edge < graph->starts[atom + 1]; edge++) {
      graph->reverses[edge] = find_reverse(graph, atom, edge);
      *triplets += arrivals - (graph->reverses[edge] >= 0);
    }
  }
  return SHARDEAL_OK;
}
