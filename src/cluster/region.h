/* Memory that the ranks of a host share.
 *
 * It is POSIX shared memory rather than an MPI window: it can be reserved before it is used, so a
 * small /dev/shm is a refusal and not a SIGBUS, and a rank can let go of it without the others. */
#pragma once

#include "base/notes.h"
#include "cluster/cluster.h"

/* Starts out zeroed. */
typedef struct shd_region {
  char *data; /* zeroed at first */
  int64_t bytes;
  bool is_shared;
  bool is_sparse; /* it is shared, and has no room until that is taken */
  int file;       /* of a sparse one */
} shd_region;

/* Collective over the job. The ranks of a host pass the same `bytes`, and each the run of them that
 * it will fill, so that those pages lie near it. If any host lacks the room, no rank gets a region,
 * and a note says so; nor does a rank that is alone on its host. Neither is a failure. */
shardeal_status shd_region_share(shd_cluster *cluster, shardeal_status status, int64_t bytes,
                                 int64_t own_first, int64_t own_end, shd_region *region,
                                 shd_notes *notes, shardeal_error *error);

/* The same for a sparse region, of which about `expected` bytes will be taken. */
shardeal_status shd_region_share_sparse(shd_cluster *cluster, shardeal_status status, int64_t bytes,
                                        int64_t expected, shd_region *region, shd_notes *notes,
                                        shardeal_error *error);

/* Local. The sparse region that this user's processes on this host have under a key, whoever asks
 * first. If there can be none, the region stays empty. */
void shd_region_meet(uint64_t key, int64_t bytes, shd_region *region);

/* Local. Takes the room for a run of a region before that is written. Says whether there was any.
 */
bool shd_region_take(const shd_region *region, int64_t first, int64_t end);

/* Local. A region for this rank alone. Pages that are never written cost nothing. */
shardeal_status shd_region_allocate(int64_t bytes, shd_region *region, shardeal_error *error);

/* Collective over the job. Afterwards each rank sees what the others of its host have written. */
shardeal_status shd_region_publish(shd_cluster *cluster, shardeal_status status, const char *what,
                                   shardeal_error *error);

void shd_region_free(shd_region *region);

/* A table is a region that is the same on all hosts, and exists once on each where it can. */

shardeal_status shd_table_open(shd_cluster *cluster, shardeal_status status, int64_t count,
                               size_t size, shd_region *table, shd_notes *notes,
                               shardeal_error *error);

/* For a table that any rank can work out: whether this one has to. Then publish it. */
static inline bool shd_table_is_mine(const shd_cluster *cluster, const shd_region *table) {
  return !table->is_shared || cluster->machine.rank == 0;
}

/* For a table of which each rank has written its own bytes: completes it everywhere. */
shardeal_status shd_table_merge(shd_cluster *cluster, shardeal_status status, shd_region *table,
                                shardeal_error *error);
