/* Which rows a run of a group's samples has on a level. */
#ifndef IMPORT_HDF5_ROWS_H
#define IMPORT_HDF5_ROWS_H

#include "import/hdf5/group.h"

/* Starts out zeroed, and is reused from run to run. */
typedef struct h5in_rows {
  import_buffer counts; /* int64_t, by sample */
  import_buffer starts; /* int64_t, by sample: its first row in a flat array */
  import_buffer places; /* int64_t, by sample and slot of a mask: the slot's row, or -1 */
  int64_t slots;        /* of a mask */
  const char *origin;   /* the path of the array that the counts come from */
} h5in_rows;

/* Finds and checks them. In an open group, runs must come in rising order. */
shardeal_status h5in_rows_find(h5in_group *group, int level, int64_t first, int64_t count,
                               h5in_rows *rows, shardeal_error *error);
void h5in_rows_free(h5in_rows *rows);

#endif
