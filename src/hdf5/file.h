/* Opening HDF5 files. Messages leave the path to the caller. */
#pragma once

#include "cluster/team.h"
#include "hdf5/calls.h"

/* Local. Opens a user's file for reading, or says what is wrong with it and what to do. */
shardeal_status shd_file_open(const char *path, hid_t *file, shardeal_error *error);

/* Makes access properties for the POSIX driver that take no lock, as shd_hdf5_handle does. */
hid_t shd_file_unlocked_access(shardeal_status *status, shardeal_error *error);

/* Whether MPI-IO can be given this path. */
bool shd_path_suits_mpi(const char *path);

/* Local. Ranks that get the same number mean one file in one folder by their paths. Open MPI's
 * MPI-IO hangs otherwise, because all ranks open a lock file that one makes beside it. */
int64_t shd_path_identity(const char *path);

/* Collective and agreed. Opens a file through MPI-IO. Each rank should have opened it by itself
 * before, because HDF5 hangs when only some ranks can. */
shardeal_status shd_file_open_together(shd_team *team, shardeal_status status, const char *path,
                                       unsigned mode, hid_t *file, shardeal_error *error);

/* Makes the properties of a collective transfer, as shd_hdf5_handle does. */
hid_t shd_collective_transfer(shardeal_status *status, shardeal_error *error);

/* Where HDF5 has failed on a version that it doesn't know, adds what that means and what to do. */
shardeal_status shd_explain_version(shardeal_status status, shardeal_error *error);

/* lzf.c. Gives HDF5 a decoder, unless it has one. */
shardeal_status shd_lzf_provide(shardeal_error *error);
