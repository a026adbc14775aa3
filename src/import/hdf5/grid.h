/* The arrays that a file's groups have in common: a row for each group, a column for each path. */
#ifndef IMPORT_HDF5_GRID_H
#define IMPORT_HDF5_GRID_H

#include "import/hdf5/guess.h"

#define H5IN_DEEPEST_GRID 4

/* Starts out zeroed, but for the contents and the depth of the groups. */
typedef struct h5in_grid {
  const h5in_contents *contents;
  int depth, width;
  int64_t height;
  int64_t covered; /* cells of the common columns */
  const char *paths[H5IN_MOST_GUESSED];
  bool is_common[H5IN_MOST_GUESSED]; /* whether all groups have it, with equally many axes */
  import_buffer cells;
  char pattern[H5IN_PATTERN_SIZE]; /* for --groups; empty if the groups aren't the bulk of the file
                                    */
} h5in_grid;

shardeal_status h5in_grid_fill(h5in_grid *table, shardeal_error *error);

static inline const h5in_item *h5in_cell(const h5in_grid *table, int64_t group, int column) {
  return ((const h5in_item **)table->cells.data)[group * table->width + column];
}

#endif
