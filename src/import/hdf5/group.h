/* One group seen through a mapping: its open arrays, and how many samples they hold. */
#pragma once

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
  int64_t slots;                 /* of its mask, or 0 */
  int64_t next_sample, next_row; /* how far the counts have been added up */

  /* Of the run of samples that was cut last. */
  int64_t *counts, *starts; /* by sample: its rows, and the first of them in a flat array */
  int64_t *places;          /* by sample and slot of a mask: the slot's row, or -1 */
  const char *origin;       /* the path of the array that the counts come from */
  import_buffer room;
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

/* Reads what a run of samples has of an array that isn't flat. */
static inline shardeal_status h5in_array_read(h5in_array *array, int64_t first, int64_t count,
                                              shardeal_type type, shardeal_error *error) {
  return h5in_source_read(&array->source, first, array->form == H5IN_STACKED ? count : H5IN_WHOLE,
                          type, error);
}

/* The rows, padding included, that a sample of that run has in an array on a level. */
static inline int64_t h5in_array_slots(const h5in_array *array, int64_t sample) {
  bool is_stacked = array->form == H5IN_STACKED;
  if (array->source.shape.ragged_axis < 0) return array->source.shape.length[is_stacked];
  return ((const int64_t *)array->source.lengths.data)[is_stacked ? sample : 0];
}
