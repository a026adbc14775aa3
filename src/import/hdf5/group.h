/* One group seen through a mapping: its open arrays, and how many samples they hold. */
#ifndef IMPORT_HDF5_GROUP_H
#define IMPORT_HDF5_GROUP_H

#include "import/hdf5/mapping.h"

/* Where a sample's rows are in a field's array. */
typedef enum h5in_form {
  H5IN_SHARED,  /* every sample has the whole array */
  H5IN_STACKED, /* the first axis runs over the samples */
  H5IN_FLAT     /* the samples' rows follow one another, and offsets or counts cut them */
} h5in_form;

typedef struct h5in_array {
  h5in_source source;
  h5in_form form;
  int row_axis; /* the first axis of one row */
} h5in_array;

typedef struct h5in_cutter {
  h5in_source sources[H5IN_CUTS];
  int64_t flat_rows;             /* in the level's flat arrays; -1 if it has none */
  int64_t next_sample, next_row; /* how far the counts have been added up */
} h5in_cutter;

/* Starts out zeroed. */
typedef struct h5in_group {
  const h5in_mapping *mapping;
  h5in_array *arrays;   /* by field */
  h5in_cutter *cutters; /* by level */
  int64_t samples;
} h5in_group;

/* Close the group whatever the outcome. */
shardeal_status h5in_group_open(hid_t file, const char *path, const h5in_mapping *mapping,
                                h5in_group *group, shardeal_error *error);
void h5in_group_close(h5in_group *group);

/* Whether an array has no rows, and so says nothing about its field's type and shape: numpy gives
 * an empty list the shape [0] and the type float64. */
bool h5in_array_is_empty(const h5in_array *array);

#endif
