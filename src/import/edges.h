/* --cutoff: neighbour lists for samples with the fields `pos` and, perhaps, `cell` and `pbc`. */
#ifndef IMPORT_EDGES_H
#define IMPORT_EDGES_H

#include "import/importer.h"

#include <shardeal/neighbours.h>

typedef struct import_edges {
  const shardeal_schema *schema; /* the importer's */
  int pos, cell, pbc;            /* fields, or -1 */
  shardeal_neighbours *search;
  import_buffer positions;
  import_buffer counts, pairs, shifts; /* of the last samples */
} import_edges;

/* Adds the level `edge` and the fields `edge_index` and `edge_shift`, in this order, to `extended`.
 * Zeroed edges may be closed, and so must those that failed to open. */
shardeal_status import_edges_open(import_edges *edges, const import_job *job,
                                  shardeal_schema *extended, shardeal_error *error);
void import_edges_close(import_edges *edges);

/* `first_id` is that of the first sample, for messages. */
shardeal_status import_edges_find(import_edges *edges, const shardeal_samples *samples,
                                  int64_t first_id, shardeal_error *error);

#endif
