/* How an array lies in its file, and what follows from that for reading it. */
#ifndef SHD_STORAGE_H
#define SHD_STORAGE_H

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

/* Makes access properties for reading rows in sequence, as shd_hdf5_handle does. */
hid_t shd_storage_access(const shd_storage *storage, shardeal_status *status,
                         shardeal_error *error);

#endif
