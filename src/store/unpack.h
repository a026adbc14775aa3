/* Turning a store's records back into flat arrays, so that loaded data needs no file. */
#pragma once

#include "store/store.h"

/* Starts out zeroed. */
typedef struct shd_unpacked {
  shardeal_samples samples;
  shd_buffer memory; /* of all that they point to */
} shd_unpacked;

/* `wanted` is a part of the layout's schema. */
shardeal_status shd_unpack(const shd_layout *layout, const shardeal_schema *wanted,
                           const char *const *records, int64_t count, shd_unpacked *unpacked,
                           shardeal_error *error);

/* Local. Visits a range of a shard that is in this host's memory, as a source would. */
shardeal_status shd_store_visit(const shd_store *store, const shd_layout *layout, int shard,
                                shd_range range, const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error);
