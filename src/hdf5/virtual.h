/* The files in which an array's values lie: its own, those of external storage, and the sources of
 * a virtual array. HDF5 reads an absent source as fill values. */
#pragma once

#include "hdf5/calls.h"

/* Is told of a file on which the array's rows first .. end may depend. */
typedef struct shd_place_visitor {
  shardeal_status (*visit)(void *context, const char *path, int64_t first, int64_t end,
                           shardeal_error *error);
  void *context;
} shd_place_visitor;

/* SHARDEAL_ERROR_DATA names the first source that can't be opened. */
shardeal_status shd_visit_places(hid_t array, shd_place_visitor visitor, shardeal_error *error);

static inline shardeal_status shd_virtual_check(hid_t array, shardeal_error *error) {
  return shd_visit_places(array, (shd_place_visitor){0}, error);
}
