/* One field, or one level's offsets, open for reading. */
#pragma once

#include "hdf5/format.h"
#include "hdf5/storage.h"
#include "hdf5/types.h"

/* Starts out zeroed. */
typedef struct shd_array {
  hid_t handle, reading; /* the HDF5 data set, and the type to read it with */
  shd_storage storage;
  shd_member member;
  shd_shape shape; /* the data set's axes, with the member as the item */
  bool is_member;  /* of a compound */
} shd_array;

/* `name` is a path, which may go on into a compound. It leaves the array closed if it fails. */
shardeal_status shd_array_open(hid_t file, const char *name, shd_array *array,
                               shardeal_error *error);
void shd_array_close(shd_array *array);

/* Checks a request for rows, and cuts it into pieces. */
shardeal_status shd_array_run(const shd_array *array, int64_t first, int64_t count, shd_run *run,
                              shardeal_error *error);

/* Local. Rows come in this machine's byte order. */
shardeal_status shd_array_read(const shd_array *array, int64_t first, int64_t count, void *rows,
                               shardeal_error *error);
void shd_array_make_native(const shd_array *array, void *rows, int64_t count);

/* Local. For one axis of integers. A value past INT64_MAX reads as INT64_MAX. */
shardeal_status shd_array_read_integers(const shd_array *array, int64_t first, int64_t count,
                                        int64_t *values, shardeal_error *error);

/* read_ahead.c. The places of an array's chunks, as far as they have been looked up. Starts out
 * zeroed. */
typedef struct shd_chunk_map {
  struct shd_chunk_place *places;
} shd_chunk_map;

/* `descriptor` is the file that the array lies in. */
void shd_read_ahead(int descriptor, const shd_array *array, shd_chunk_map *map, int64_t first,
                    int64_t count);

void shd_chunk_map_free(shd_chunk_map *map);
