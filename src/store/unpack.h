/* Turning a store's records back into flat arrays, so that loaded data needs no file. */
#ifndef SHD_STORE_UNPACK_H
#define SHD_STORE_UNPACK_H

#include "store/store.h"

/* Local. Visits a range of a shard that is in this host's memory, as a source would. */
shardeal_status shd_store_visit(const shd_store *store, const shd_layout *layout, int shard,
                                shd_range range, const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error);

#endif
