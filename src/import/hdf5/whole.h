/* Packing files that are a data set already, to join, cast or compress them. */
#pragma once

#include "import/importer.h"

#include <shardeal/foreign.h>

/* Starts out zeroed. */
typedef struct h5in_whole {
  const import_job *job;
  shardeal_dataset *dataset;
  shardeal_reading *reading;
  /* By the job's levels: their numbers in the data set, each sample's rows, and a row's bytes. */
  int levels[SHARDEAL_MAX_LEVELS];
  const int32_t *counts[SHARDEAL_MAX_LEVELS];
  int64_t row_bytes[SHARDEAL_MAX_LEVELS], sample_bytes;
  int64_t next_chunk, next_sample;
  import_chunk *chunk; /* that is being read */
} h5in_whole;

/* Collective, though the result is this rank's own. Gives the job the data set's schema, its lists
 * of strings and its cutoff. With --cutoff, it leaves the stored edges out. */
shardeal_status h5in_whole_open(h5in_whole *whole, import_job *job, import_list files,
                                shardeal_error *error);

/* As an importer's `read`. */
shardeal_status h5in_whole_read(h5in_whole *whole, int64_t number, import_chunk *chunk,
                                double *done, shardeal_error *error);
void h5in_whole_close(h5in_whole *whole);
