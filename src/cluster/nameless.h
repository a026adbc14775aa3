/* A file that the ranks of a host have open, and nobody else can find. Its name exists only while
 * it is still empty, so a killed job leaves nothing behind. */
#pragma once

#include "cluster/team.h"

/* A descriptor; or -1, and the cause. */
typedef struct shd_nameless {
  int file, code;
} shd_nameless;

/* Collective over `host`, or local for NULL. Opens a file of `bytes` that takes no room yet: in
 * the `folder` of the host's first rank, or for NULL in shared memory. It is no failure if a rank
 * gets no descriptor. */
shardeal_status shd_nameless_open(shd_team *host, const char *folder, int64_t bytes,
                                  shd_nameless *opened, shardeal_error *error);

/* Local. Opens the file of `bytes` in memory that this user's processes on this host have under a
 * key, or makes it. It lasts while any of them has it open. Returns -1 if it can't. */
int shd_nameless_meet(uint64_t key, int64_t bytes);

/* Takes the room for a run of the file. Returns 0 or an errno. */
int shd_nameless_reserve(int file, int64_t first, int64_t bytes);
