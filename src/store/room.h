/* How much memory a data set may take, so that too much is a refusal and not the OOM killer. */
#ifndef SHD_ROOM_H
#define SHD_ROOM_H

#include "store/dataset.h"

/* What a process takes before it holds any data: the program, MPI and HDF5. */
#define SHD_PROCESS_BYTES (32 * SHD_MIB)

/* What a rank may take for data and buffers under the option `memory`. */
int64_t shd_room_under_cap(const shd_settings *settings);

/* The size of a working buffer that would like `wish` bytes, under that option. */
int64_t shd_buffer_size_under_cap(const shd_settings *settings, int64_t wish);

/* One rank's part of the store, with `shards` of them. */
int64_t shd_shard_estimate(const shd_root *root, int shards);

typedef struct shd_room {
  int64_t bytes; /* for each rank */
  const char *source;
} shd_room;

/* Collective and agreed. The least that the option and the machines leave to any rank. */
shardeal_status shd_find_room(shd_root *root, shd_room *room, shardeal_error *error);

/* Whether the store and `extra` bytes fit. If not, the message says what to do. */
shardeal_status shd_check_store_fits(const shd_root *root, shd_room room, int64_t extra,
                                     shardeal_error *error);

#endif
