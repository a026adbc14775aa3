/* A spill: a host's shards in a nameless file on its own disk. It is read at random, through the
 * page cache, which gives way to other uses of the memory. */
#pragma once

#include "cluster/team.h"

typedef struct shd_spill {
  int file;
  const char *folder; /* for messages; NULL unless the spill is open */
} shd_spill;

/* Collective over `host`, or local for NULL, and not agreed. The ranks pass the same `bytes`, and
 * each takes the room for the run that it will fill. The folder's text outlives the spill. */
shardeal_status shd_spill_open(shd_spill *spill, shd_team *host, const char *folder, int64_t bytes,
                               int64_t own_first, int64_t own_bytes, shardeal_error *error);
void shd_spill_close(shd_spill *spill);

/* Whether an open spill lies on a tmpfs, which saves no memory. */
bool shd_spill_is_in_memory(const shd_spill *spill);

shardeal_status shd_spill_write(const shd_spill *spill, int64_t first, const char *from,
                                int64_t bytes, shardeal_error *error);

/* Waits until all that was written is on the disk, and takes it out of memory. */
shardeal_status shd_spill_finish(const shd_spill *spill, shardeal_error *error);

/* Starts to read a run, and doesn't wait for it. */
void shd_spill_announce(const shd_spill *spill, int64_t first, int64_t bytes);

shardeal_status shd_spill_read(const shd_spill *spill, int64_t first, char *to, int64_t bytes,
                               shardeal_error *error);
