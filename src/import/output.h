/* Turning an importer's samples into those that are written: --units, --cutoff, and then --cast. */
#pragma once

#include "import/importer.h"

#include <shardeal/edges.h>

typedef struct import_output {
  const import_job *job;
  double *factors;               /* for the importer's fields; NULL without --units */
  import_chunk scaled;           /* holds only the fields that those change */
  shardeal_edge_maker *edges;    /* NULL without --cutoff */
  const shardeal_schema *uncast; /* the importer's levels and fields, then those of the edges */
  shardeal_schema *schema;       /* the same, in the types that are written */
  import_chunk converted;        /* holds only the fields that are cast */
  int64_t totals[SHARDEAL_MAX_LEVELS]; /* rows so far, on this rank */
} import_output;

/* Applies --roles and --units to the job. A zeroed output may be closed, and so must one that
 * failed to open. */
shardeal_status import_output_open(import_output *output, import_job *job, shardeal_error *error);
void import_output_close(import_output *output);

/* Changes `samples` into a view that is valid until the next call, and as long as the old one. */
shardeal_status import_output_apply(import_output *output, shardeal_samples *samples,
                                    int64_t first_id, shardeal_error *error);
