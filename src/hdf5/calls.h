/* Calling HDF5: its failures as statuses, and its handles. */
#pragma once

#include "cluster/team.h"

#include <hdf5.h>
#include <stdbool.h>

/* Each entry into this folder takes the process's lock, and turns off HDF5's printing of failures.
 * It puts the host program's setting back before it returns. */
typedef struct shd_hdf5_entry {
  bool has_turn, is_silenced;
  H5E_auto2_t print;
  void *context;
} shd_hdf5_entry;

/* Local for NULL. Work that waits for other ranks names their team, and then this is collective,
 * and under the watch of cluster/watch.h. */
shd_hdf5_entry shd_hdf5_enter(shd_team *team);
void shd_hdf5_leave(shd_hdf5_entry entry);

/* Turns the result of the latest HDF5 call into a status, with HDF5's words for the cause. */
shardeal_status shd_hdf5(int64_t result, shardeal_error *error);

/* Passes on the handle that the latest HDF5 call made, and sets *status if there is none. An
 * earlier failure is kept. HDF5 refuses a missing handle, so a run of local calls needs one check.
 */
hid_t shd_hdf5_handle(hid_t handle, shardeal_status *status, shardeal_error *error);

/* Closes a handle of any kind, if there is one. For handles whose closing writes nothing. */
void shd_hdf5_release(hid_t handle);

/* What tells an object from all others, under whatever name it was reached. */
typedef struct shd_identity {
  unsigned long file;
  unsigned char place[16];
} shd_identity;

shardeal_status shd_hdf5_identify(hid_t object, shd_identity *identity, shardeal_error *error);
