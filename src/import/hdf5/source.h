/* An array of numbers in someone else's file: a data set, a compound's member or an attribute. */
#pragma once

#include "import/buffer.h"

#include <hdf5.h>
#include <shardeal/foreign.h>

#define H5IN_MAX_AXES (SHARDEAL_MAX_ROW_AXES + 2) /* a row's, and those of sample and level */
#define H5IN_RAGGED (-1)

typedef struct h5in_shape {
  shardeal_type type; /* 0 if it holds no numbers, or has too many axes */
  int ndim;
  int ragged_axis;               /* the one of variable length, which is 0 or 1; or -1 */
  int64_t length[H5IN_MAX_AXES]; /* H5IN_RAGGED on that axis */
} h5in_shape;

/* The product of the lengths from `axis` on. It sticks at INT64_MAX. */
int64_t h5in_elements(const h5in_shape *shape, int axis);

/* Starts out zeroed. */
typedef struct h5in_source {
  const char *path;
  hid_t handle, reading, space;
  bool is_attribute;
  int first_axis;             /* the stored axis that appears as the first */
  shardeal_decoding decoding; /* zeroed unless its values are decoded */
  uint32_t caveats;           /* as shardeal_foreign_open_array tells them */
  int stored_axes;            /* the others belong to its type */
  h5in_shape shape;
  import_buffer values;  /* that were read last */
  import_buffer lengths; /* int64_t: of each variable-length entry among them */
  import_buffer spare;   /* the values before they are rearranged or converted */
} h5in_source;

/* `path` is "a/b", "a/b/MEMBER", "@ATTRIBUTE" or "a/b@ATTRIBUTE", and must outlive the source.
 * Close the source whatever the outcome. */
shardeal_status h5in_source_open(hid_t group, const char *path, h5in_source *source,
                                 shardeal_error *error);
void h5in_source_close(h5in_source *source);

/* Makes a data set of that group appear with this axis first, and the others in their order. */
shardeal_status h5in_source_turn(h5in_source *source, hid_t group, int axis, shardeal_error *error);

/* Makes it appear with its decoded values, in their type. */
shardeal_status h5in_source_decode(h5in_source *source, bool fills_unwritten,
                                   shardeal_error *error);

#define H5IN_WHOLE (-1)

/* Reads `count` rows along the first axis into source->values, or with H5IN_WHOLE everything. A
 * value that `type` doesn't hold is an error. */
shardeal_status h5in_source_read(h5in_source *source, int64_t first, int64_t count,
                                 shardeal_type type, shardeal_error *error);

/* The shape that a stored type gives to an array with this data space. */
shardeal_status h5in_shape_of(hid_t type, hid_t space, h5in_shape *shape, shardeal_error *error);

/* Turns the result of an HDF5 call into a status: "can't ACTION 'PATH'". */
shardeal_status h5in_check(int64_t result, const char *action, const char *path,
                           shardeal_error *error);

/* Closes a handle of any kind, if there is one. */
void h5in_release(hid_t handle);
