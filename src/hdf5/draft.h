/* A file in the making: it lies beside its target under another name until it is whole. */
#pragma once

#include "cluster/team.h"

#include <limits.h>

/* Starts out zeroed. */
typedef struct shd_draft {
  char path[PATH_MAX];
  char mpi_path[PATH_MAX]; /* the same file, by a name that MPI-IO can take */
  char name[64];
  char target[NAME_MAX + 1];
  bool is_open;
  int folder, file; /* descriptors, or -1 */
  bool is_ours;     /* this rank made it, and has to publish or remove it */
} shd_draft;

/* Collective and agreed. Rank 0 makes an empty draft, and the others make sure that they see it.
 * Earlier drafts for the same target are removed, so those of killed jobs don't pile up; if one is
 * still being written, that writer fails. */
shardeal_status shd_draft_open(shd_team *team, shardeal_status status, const char *target,
                               shd_draft *draft, shardeal_error *error);

/* The rest is local. */

/* Makes sure of disk space for `bytes` more. HDF5 can neither close a file nor
 * keep its ranks in step once a write has failed, so a full disk has to show here. */
shardeal_status shd_draft_reserve(const shd_draft *draft, int64_t bytes, shardeal_error *error);

/* Waits until what this host wrote is on the disk. */
shardeal_status shd_draft_sync(const shd_draft *draft, shardeal_error *error);

/* Starts that, and doesn't wait. A failure shows in the sync. */
void shd_draft_start_sync(const shd_draft *draft);

/* For rank 0. Moves the draft to its target, for good. */
shardeal_status shd_draft_publish(shd_draft *draft, shardeal_error *error);

/* Removes the draft unless it was published. */
void shd_draft_close(shd_draft *draft);
