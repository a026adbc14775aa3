/* Finding the data set in an HDF5 file. Local: it uses HDF5's POSIX driver. */
#pragma once

#include "base/notes.h"
#include "base/schema.h"

/* A file's size. It holds nothing but int64_t, so that it can be sent as words. */
typedef struct shd_extent {
  int64_t samples;
  int64_t rows[SHARDEAL_MAX_LEVELS]; /* by the schema's level numbers */
} shd_extent;

/* What the user said about the file. */
typedef struct shd_choice {
  const char *const *fields;
  int field_count;         /* 0: all */
  const char *sample_axis; /* or NULL */
  bool decodes;            /* fields get the types that their decoded values have */
  bool fills_unwritten;
} shd_choice;

/* Describes a file. The choice settles the number of samples where arrays disagree, and its fields
 * must be there and sound. The schema then gets *every* sound field with that many samples, chosen
 * or not, and every sound level, so that it doesn't depend on the choice. Checks the lengths of
 * fields against the first and last offsets, and reads no other values. Messages and notes start
 * with the path. */
shardeal_status shd_catalog_read(const char *path, const shd_choice *choice,
                                 shardeal_schema **schema, shd_extent *extent, shd_notes *notes,
                                 shardeal_error *error);
