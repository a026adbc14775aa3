/* Copying a run of a group's samples into a chunk. */
#pragma once

#include "import/chunk.h"
#include "import/hdf5/rows.h"

shardeal_status h5in_samples_copy(h5in_group *group, int64_t first, int64_t count,
                                  import_chunk *chunk, shardeal_error *error);
