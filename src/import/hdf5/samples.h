/* Copying a run of a group's samples into a chunk. */
#ifndef IMPORT_HDF5_SAMPLES_H
#define IMPORT_HDF5_SAMPLES_H

#include "import/chunk.h"
#include "import/hdf5/rows.h"

/* Memory that is reused from run to run. Starts out zeroed. */
typedef struct h5in_scratch {
  h5in_rows rows[SHARDEAL_MAX_LEVELS];
  h5in_block block;
  import_buffer indices;
} h5in_scratch;

shardeal_status h5in_samples_copy(h5in_group *group, int64_t first, int64_t count,
                                  h5in_scratch *scratch, import_chunk *chunk,
                                  shardeal_error *error);
void h5in_scratch_free(h5in_scratch *scratch);

#endif
