/* Reading runs of bytes from a file. */
#pragma once

#include "base/error.h"

typedef struct shd_file_piece {
  char *to;
  int64_t first, bytes;
} shd_file_piece;

/* These return 0 or an errno, which is ENODATA past the file's end. */
int shd_read_piece(int descriptor, shd_file_piece piece);

/* What is not in the page cache is asked for before any of it is waited for, so that many reads are
 * under way. It uses up the list. */
int shd_read_pieces(int descriptor, shd_file_piece *pieces, int64_t count);

/* Starts to read a run, and doesn't wait for it. */
void shd_announce_piece(int descriptor, int64_t first, int64_t bytes);

shardeal_status shd_fail_reading(shardeal_error *error, int code);
