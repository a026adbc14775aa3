/* Triplets: the pairs of edges (k, j), (j, i), but for an edge with its own reverse. */
#pragma once

#include "geometry/graph.h"

/* Their number, in a graph that has each edge's reverse. It reads only the `starts`. */
int64_t shd_count_symmetric_triplets(const shd_graph *graph);

/* Gives any graph its arrivals and reverses, which lie in `storage`, and counts its triplets. */
shardeal_status shd_graph_link(shd_graph *graph, shd_buffer *storage, int64_t *triplets,
                               shardeal_error *error);
