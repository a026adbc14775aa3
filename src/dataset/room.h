/* How much more memory a rank may take, so that too much is a refusal and not the OOM killer. */
#pragma once

#include "dataset/dataset.h"

/* What a process takes before it holds any data: the program, MPI and HDF5. */
#define SHD_PROCESS_BYTES (32 * SHD_MIB)

/* The size of a working buffer that would like `wish` bytes, under the option `memory`. */
int64_t shd_buffer_size_under_cap(const shd_settings *settings, int64_t wish);

/* Of one read: large for a parallel file system, and small beside a shard. */
static inline int64_t shd_slab_bytes(const shd_settings *settings) {
  return shd_buffer_size_under_cap(settings, 8 * SHD_MIB);
}

typedef struct shd_room {
  int64_t bytes; /* for each rank, beyond what it holds now */
  const char *source;
} shd_room;

/* Collective and agreed. The least that the option and the machines leave to any rank. */
shardeal_status shd_find_room(shardeal_dataset *dataset, shd_room *room, shardeal_error *error);
