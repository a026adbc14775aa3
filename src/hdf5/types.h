/* Element types, as HDF5 has them. */
#pragma once

#include "hdf5/calls.h"
#include "hdf5/pieces.h"

#include <shardeal/type.h>

/* These make a handle, as shd_hdf5_handle does. Bool and float16 are those of h5py. */
hid_t shd_type_to_hdf5(shardeal_type type, shardeal_status *status, shardeal_error *error);
hid_t shd_text_type(shardeal_status *status, shardeal_error *error); /* UTF-8, of any length */

typedef struct shd_element {
  shardeal_type type; /* 0 if the stored bytes are none of our types, in either byte order */
  bool swapped;       /* not in this machine's byte order */
} shd_element;

shardeal_status shd_element_of(hid_t stored, shd_element *element, shardeal_error *error);

/* Puts stored elements into this machine's byte order. */
void shd_element_make_native(shd_element element, void *values, int64_t count);

/* member.c */
typedef struct shd_member {
  const char *unfit; /* NULL, or why it can't be a field, as a plural such as "strings" */
  shd_element element;
  int ndim; /* of the array, followed by those of array types */
  int64_t length[SHD_MAX_AXES];
} shd_member;

/* Describes a type that is no compound, in an array of this shape. */
shardeal_status shd_member_describe(hid_t type, const shd_shape *shape, shd_member *member,
                                    shardeal_error *error);
