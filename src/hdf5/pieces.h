/* Cutting runs of rows into boxes of bounded size, since MPI-IO counts bytes in an int. */
#pragma once

#include "hdf5/calls.h"

#include <shardeal/schema.h>

#define SHD_MAX_AXES (SHARDEAL_MAX_ROW_AXES + 1)

/* An array's axes. The first runs over rows. */
typedef struct shd_shape {
  int ndim;
  hsize_t length[SHD_MAX_AXES];
  int64_t item_bytes;
} shd_shape;

int64_t shd_shape_row_bytes(const shd_shape *shape);

/* The largest box of at most `limit` bytes, or one item, that is contiguous in C order: whole rows
 * if one fits. It ignores the number of rows. */
shd_shape shd_shape_box(const shd_shape *shape, int64_t limit);

/* Rows of an array, to be moved in boxes. */
typedef struct shd_run {
  const shd_shape *shape;
  int64_t first, count;
  int64_t limit; /* bytes in a piece */
} shd_run;

int64_t shd_run_pieces(const shd_run *run);

/* The arguments for one H5Dread or H5Dwrite. */
typedef struct shd_piece {
  hid_t in_file, in_memory;
  int64_t offset; /* bytes from the run's start */
} shd_piece;

/* Past the run's last piece it selects nothing, which is how a rank with less to move joins a
 * collective call. Release the piece whatever the outcome. */
shardeal_status shd_piece_select(const shd_run *run, int64_t number, shd_piece *piece,
                                 shardeal_error *error);
void shd_piece_release(shd_piece *piece);
