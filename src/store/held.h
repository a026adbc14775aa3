/* A store as a source: that of a data set which was made from arrays. */
#pragma once

#include "store/store.h"

/* Local. The store, once it is filled, has a shard on each rank. It and the layout outlive the
 * source, which has no extent and no fingerprint yet. Close it also after a failure. */
shardeal_status shd_held_open(const shd_store *store, const shd_layout *layout, shd_source **source,
                              shardeal_error *error);
