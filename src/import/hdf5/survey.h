/* A first pass over the groups, shared among the ranks. It checks every group against the mapping,
 * settles the schema, and finds out how to cut the input into chunks. */
#pragma once

#include "import/hdf5/inputs.h"
#include "import/importer.h"

typedef struct h5in_size {
  int64_t samples;
  int64_t sample_bytes; /* the mean in the group's heaviest stretch; at least 1 */
} h5in_size;

/* Collective; `status` is the outcome of this rank's work so far. Fills job->schema, and sets
 * *sizes to a table by group, which the caller frees whatever the outcome. */
shardeal_status h5in_survey(shardeal_status status, h5in_inputs *inputs, import_job *job,
                            h5in_size **sizes, shardeal_error *error);
