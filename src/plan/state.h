/* Saved state: the eight bytes "shardeal", the format's number, the members of shd_state in order,
 * and a hash of all that. Each is 64 bits, little-endian. Format 1 ends with `run_step`, and
 * format 2 with `cut`. */
#pragma once

#include "plan/planner.h"

#include <shardeal/status.h>

typedef struct shd_state {
  uint64_t samples, fingerprint; /* of the data set */
  uint64_t view_size, view;      /* the view's identity */
  uint64_t seed, shuffle, replace, length;
  uint64_t weights, mix;  /* hashes of the tables that draws use, or 0 */
  uint64_t block, window; /* 0 unless it is the block shuffle */
  uint64_t lanes,
      shards; /* of the local shuffle: the rank count, and a hash of where lanes start */
  uint64_t epoch, position, step, run_step;
  uint64_t regroup, regroup_key, group, base, cut; /* see plan/regroup.h */
  uint64_t values, files, file_sizes; /* the data set's digest; `values` is 0 before format 3 */
} shd_state;

#define SHD_MOST_STATE_BYTES (sizeof(shd_state) + 3 * sizeof(uint64_t))

/* Returns the size. */
size_t shd_state_encode(const shd_state *state, void *bytes);

/* Takes any bytes. */
shardeal_status shd_state_decode(const void *bytes, size_t size, shd_state *state,
                                 shardeal_error *error);

/* Refuses a state whose order is not that of `run`, and names the difference. */
shardeal_status shd_state_check(const shd_state *saved, const shd_state *run,
                                shardeal_error *error);
