/* What the arrays' attributes say about their values. It must hold for all rows of a field. */
#pragma once

#include "import/hdf5/source.h"
#include "import/importer.h"

#include <shardeal/foreign.h>

typedef struct h5in_meaning {
  shardeal_meaning attributes; /* without the numbers that decoding has applied */
  char grid[SHARDEAL_GRID_SIZE];
} h5in_meaning;

/* `row_axis` is the first axis of one row, as the source appears. */
shardeal_status h5in_meaning_read(const h5in_source *source, int row_axis, h5in_meaning *meaning,
                                  shardeal_error *error);

/* Holds the array at `path` against its field's first, which lies in `first_file`. */
shardeal_status h5in_meaning_compare(const char *path, const h5in_meaning *own,
                                     const h5in_meaning *first, const char *first_file,
                                     shardeal_error *error);

/* Has the job store the numbers, for a field of its schema. */
shardeal_status h5in_meaning_keep_numbers(import_job *job, int field, const h5in_meaning *meaning,
                                          shardeal_error *error);
