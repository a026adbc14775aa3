/* The store: the records that a group of ranks holds, a shard each, and which of them this rank can
 * read directly. It is filled whole at once, or it *grows* view by view: see filling.h. A record
 * never changes or moves. */
#pragma once

#include "base/arithmetic.h"
#include "base/record.h"
#include "cluster/region.h"
#include "cluster/routes.h"
#include "cluster/transfer.h"
#include "source/source.h"

/* What a shard that grows holds so far. */
typedef struct shd_ledger {
  atomic_llong used;       /* bytes of records */
  atomic_ullong completed; /* views, of which the latest have their keys here: */
  atomic_ullong views[62];
  atomic_uchar has[]; /* a bit for each sample */
} shd_ledger;

typedef struct shd_shard {
  char *records;   /* NULL if it is on another host, or in the spill */
  int64_t *starts; /* of each record; NULL if all have the size `stride` */
  /* In the spill: */
  int64_t first;      /* byte */
  int64_t *sizes;     /* beside the starts, since a record is read before it can say its own */
  shd_ledger *ledger; /* if it grows, and is on this host */
} shd_shard;

/* Starts out zeroed. Its keys are ids, except in a window of the block shuffle. */
typedef struct shd_store {
  int count;       /* of shards; 0 while the store is empty */
  int64_t *bounds; /* shard s has the keys bounds[s] .. bounds[s + 1] */
  shd_shard *shards;
  int64_t stride;
  bool is_at_hand; /* every rank of the group can read every shard, so there is no exchange */
  shd_routes routes;
  shd_region region;
  shd_spill spill;
  int64_t capacity;       /* of a shard's records, if it grows; else 0 */
  atomic_bool is_claimed; /* a thread of this process is adding to it */
} shd_store;

static inline int shd_store_owner(const shd_store *store, int64_t key) {
  return (int)shd_find_run(store->bounds, store->count, key);
}

static inline const shd_spill *shd_store_spill(const shd_store *store) {
  return store->spill.folder ? &store->spill : NULL;
}

/* The owner's shard must be in this host's memory. */
static inline const char *shd_store_record(const shd_store *store, int owner, int64_t key) {
  const shd_shard *shard = &store->shards[owner];
  int64_t place = key - store->bounds[owner];
  return shard->records + (shard->starts ? shard->starts[place] : place * store->stride);
}

/* The same for a shard in the spill. */
static inline shd_span shd_store_spilled(const shd_store *store, int owner, int64_t key) {
  const shd_shard *shard = &store->shards[owner];
  int64_t place = key - store->bounds[owner];
  return (shd_span){.first = shard->first +
                             (shard->starts ? shard->starts[place] : place * store->stride),
                    .bytes = shard->starts ? shard->sizes[place] : store->stride};
}

/* Asks the cache for what shd_store_record will read. */
static inline void shd_store_prefetch(const shd_store *store, int64_t key) {
  int owner = shd_store_owner(store, key);
  const int64_t *starts = store->shards[owner].starts;
  if (starts) __builtin_prefetch(&starts[key - store->bounds[owner]]);
}

/* Local. Makes `count` empty shards that are all elsewhere, and no routes. */
shardeal_status shd_store_init(shd_store *store, int count, shardeal_error *error);
void shd_store_free(shd_store *store);

/* The memory that a shard takes. If it spills, that is only its tables. */
int64_t shd_shard_bytes(const shd_layout *layout, int64_t samples, const int64_t *rows,
                        bool spills);

/* Collective and agreed. Makes an empty store that grows, with shards between these bounds. It
 * takes memory only as it is filled. Records of one size need no table, but then take their pages
 * with them, which suits a store that will hold most of them: `is_dense`. A lone process shares it
 * with the others of its host that pass the same `key`, unless that is 0. */
shardeal_status shd_store_open_growing(shd_store *store, shd_cluster *cluster,
                                       const shd_layout *layout, const shd_id *bounds,
                                       int64_t all_bytes, bool is_dense, uint64_t key,
                                       shd_notes *notes, shardeal_error *error);

/* Fills this rank's shard at once. */
typedef struct shd_shard_writer {
  const shd_layout *layout;
  shd_shard shard;
  shd_id first_id;
  int64_t room, used;
  const shd_spill *spill;
  shd_buffer packed; /* on their way there; the writer's user frees it */
} shd_shard_writer;

/* Collective and agreed. Gives an empty store its shards, in rank order, and their memory. This
 * rank's has `samples` samples with rows[level] rows in all. With a `folder`, the records go to a
 * spill there. */
shardeal_status shd_store_reserve(shd_store *store, shd_cluster *cluster, shardeal_status status,
                                  const char *folder, const shd_layout *layout, int64_t samples,
                                  const int64_t *rows, shd_shard_writer *writer, shd_notes *notes,
                                  shardeal_error *error);

/* A visit whose context is the writer. Samples may come in any order of runs. */
shardeal_status shd_shard_write(void *context, shd_id first_id, const shardeal_samples *samples,
                                shardeal_error *error);
