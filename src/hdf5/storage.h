/* How an array lies in its file, and what follows from that for reading it. */
#pragma once

#include "hdf5/pieces.h"

typedef struct shd_storage {
  shd_shape shape; /* an item is the stored type: a whole compound or array type. Has no axes if
                      the array has none, or too many */
  shd_shape chunk; /* has no axes unless the array is chunked */
  bool is_filtered;
  bool is_elsewhere; /* virtual, or in external files */
} shd_storage;

shardeal_status shd_storage_of(hid_t array, shd_storage *storage, shardeal_error *error);

/* Fails if a filter is missing, or if the array claims far more than the file stores. Tells whether
 * values were never written, and so read as the fill value. */
shardeal_status shd_storage_check(hid_t array, const shd_storage *storage, bool *has_holes,
                                  shardeal_error *error);

/* Whether a run of rows is a few runs of plain bytes in the file. */
bool shd_storage_is_plain(const shd_storage *storage);

/* Whether every byte of a plain array has a place in the file. It reads the whole chunk index. */
bool shd_storage_is_whole(hid_t array, const shd_storage *storage);

/* The most bytes to read in one call. */
int64_t shd_storage_piece_bytes(const shd_storage *storage);

/* Opens a chunked array anew, with a cache for reading its rows in sequence. HDF5 takes a cache's
 * size only when opening, and tells a chunk's only afterwards. */
shardeal_status shd_storage_fit_cache(const shd_storage *storage, hid_t group, const char *path,
                                      hid_t *array, shardeal_error *error);
