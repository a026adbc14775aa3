/* The public search, which keeps the edges of its last frame as int32 pairs and shifts. */
#include "geometry/scan.h"
#include "geometry/search.h"

#include <shardeal/neighbours.h>

struct shardeal_neighbours {
  shd_edge_search *inner;
  int threads;
  shd_buffer pairs, shifts;
  shardeal_edges edges;
};

shardeal_status shardeal_neighbours_create(double cutoff, shardeal_neighbours **search,
                                           shardeal_error *error) {
  shd_edge_search *inner;
  shardeal_status status =
      shd_edge_search_create(&(shd_edge_rule){.cutoff = cutoff, .simd = true}, &inner, error);
  *search = shd_allocate(1, sizeof **search, &status, error);
  if (*search)
    (*search)->inner = inner;
  else
    shd_edge_search_destroy(inner);
  return status;
}

void shardeal_neighbours_destroy(shardeal_neighbours *search) {
  if (!search) return;
  shd_edge_search_destroy(search->inner);
  shd_buffer_free(&search->pairs);
  shd_buffer_free(&search->shifts);
  free(search);
}

shardeal_status shardeal_neighbours_set_threads(shardeal_neighbours *search, int threads,
                                                shardeal_error *error) {
  if (threads < 0)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "threads must be 0 or more; got %d",
                         threads);
  search->threads = threads;
  return SHARDEAL_OK;
}

shardeal_status shardeal_neighbours_find(shardeal_neighbours *search, const double *positions,
                                         int64_t atom_count, const double *cell,
                                         const bool *periodic, const shardeal_edges **edges,
                                         shardeal_error *error) {
  *edges = NULL;
  shd_atoms atoms = {positions, atom_count, cell, periodic, NULL};
  shardeal_status status = shd_search_start(search->inner, &atoms, search->threads, error);
  const shd_graph *graph = &search->inner->graph;
  int64_t count = graph->edge_count;
  int32_t *pairs = shd_buffer_reserve(&search->pairs, count, 2 * sizeof *pairs, &status, error);
  int32_t *shifts = shd_buffer_reserve(&search->shifts, count, 3 * sizeof *shifts, &status, error);
  if (status) return status;
  if (graph->images) {
    shd_graph_write_index(graph, &(shd_index_sink){pairs, pairs + 1, SHARDEAL_INT32, .stride = 2});
    shd_graph_write_shifts(graph, shifts);
  } else {
    shd_edge_sink sink = {.starts = graph->starts, .pairs = pairs, .shifts = shifts};
    shd_scan(&search->inner->grid, &search->inner->rule, &sink, search->threads);
  }
  search->edges = (shardeal_edges){count, pairs, shifts};
  *edges = &search->edges;
  return SHARDEAL_OK;
}
