/* Loading: each rank of a group reads its shard of a source. */
#pragma once

#include "store/store.h"

/* Collective and agreed. Reserves a store and reads a source into it. */
shardeal_status shd_store_load(shd_store *store, shd_cluster *cluster, const char *folder,
                               const shd_source *source, const shd_layout *layout, shd_notes *notes,
                               shardeal_error *error);
