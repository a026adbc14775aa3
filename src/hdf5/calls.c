#include "hdf5/calls.h"

#include "cluster/lock.h"
#include "cluster/watch.h"

#include <shardeal/collective.h>
#include <stdlib.h>
#include <string.h>

#if !H5_VERSION_GE(1, 10, 3)
#error "shardeal needs HDF5 1.10.3 or later"
#endif

shd_hdf5_entry shd_hdf5_enter(shd_team *team) {
  shd_hdf5_entry entry = {.has_turn = team && shd_team_take_turn(team)};
  shd_lock();
  if (entry.has_turn) shd_watch_begin(team->job_rank, team->timeout);
  unsigned is_current_api = 0;
  H5Eauto_is_v2(H5E_DEFAULT, &is_current_api);
  entry.is_silenced =
      is_current_api && H5Eget_auto2(H5E_DEFAULT, &entry.print, &entry.context) >= 0;
  if (entry.is_silenced) H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  return entry;
}

void shd_hdf5_leave(shd_hdf5_entry entry) {
  if (entry.is_silenced) H5Eset_auto2(H5E_DEFAULT, entry.print, entry.context);
  if (entry.has_turn) shardeal_watch_end();
  shd_unlock();
  if (entry.has_turn) shd_end_turn();
}

/* The innermost entry has the cause. That of a system call buries its errno among addresses. */
static herr_t keep_cause(unsigned depth, const H5E_error2_t *entry, void *error) {
  if (depth > 0 || !entry->desc) return 0;
  const char *key = "errno = ", *found = strstr(entry->desc, key);
  int code = found ? (int)strtol(found + strlen(key), NULL, 10) : 0;
  shardeal_fail(error, SHARDEAL_OK, "HDF5 failed: %s", code ? strerror(code) : entry->desc);
  return 0;
}

shardeal_status shd_hdf5(int64_t result, shardeal_error *error) {
  if (result >= 0) return SHARDEAL_OK;
  shardeal_fail(error, SHARDEAL_OK, "HDF5 failed");
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_cause, error);
  return SHARDEAL_ERROR_IO;
}

hid_t shd_hdf5_handle(hid_t handle, shardeal_status *status, shardeal_error *error) {
  if (!*status) *status = shd_hdf5(handle, error);
  return handle;
}

void shd_hdf5_release(hid_t handle) {
  if (handle > 0) H5Idec_ref(handle);
}

shardeal_status shd_hdf5_identify(hid_t object, shd_identity *identity, shardeal_error *error) {
  memset(identity, 0, sizeof *identity);
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info = {0};
  shardeal_status status = shd_hdf5(H5Oget_info3(object, &info, H5O_INFO_BASIC), error);
  memcpy(identity->place, &info.token, sizeof info.token);
#else
  H5O_info_t info = {0};
  shardeal_status status = shd_hdf5(H5Oget_info2(object, &info, H5O_INFO_BASIC), error);
  memcpy(identity->place, &info.addr, sizeof info.addr);
#endif
  identity->file = info.fileno;
  return status;
}
