/* Loading: each rank of a group reads its shard of a source. */
#pragma once

#include "store/store.h"

/* Collective, and not agreed. Gives the ids at which the group's shards start, and the end, for the
 * caller to free. */
shardeal_status shd_find_shards(shd_team *group, const shd_source *source, const shd_layout *layout,
                                shd_id **bounds, shardeal_error *error);

/* Collective and agreed. Reserves a store and reads a source into it. */
shardeal_status shd_store_load(shd_store *store, shd_cluster *cluster, const char *folder,
                               const shd_source *source, const shd_layout *layout, shd_notes *notes,
                               shardeal_error *error);
