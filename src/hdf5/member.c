#include "hdf5/member.h"

#include <string.h>

#define TOO_MANY_AXES "arrays with too many axes"

static const char *name_unfit(hid_t type) {
  switch (H5Tget_class(type)) {
  case H5T_STRING: return "strings";
  case H5T_VLEN: return "variable-length data, which shardeal pack can convert";
  case H5T_INTEGER:
  case H5T_FLOAT:
    return H5Tget_size(type) > 8 ? "numbers of more than 64 bits"
                                 : "numbers of unusual width, which shardeal pack can convert";
  default: return "arrays that hold no plain numbers";
  }
}

static shardeal_status describe_element(hid_t type, shd_member *member, shardeal_error *error) {
  if (H5Tget_class(type) != H5T_ARRAY) {
    shardeal_status status = shd_element_of(type, &member->element, error);
    if (!member->element.type) member->unfit = name_unfit(type);
    return status;
  }
  hsize_t length[H5S_MAX_RANK];
  int ndim = H5Tget_array_dims2(type, length);
  shardeal_status status = shd_hdf5(ndim, error);
  if (ndim < 1 || member->ndim + ndim > SHD_MAX_AXES) member->unfit = TOO_MANY_AXES;
  if (member->unfit) return status;
  for (int axis = 0; axis < ndim; axis++) member->length[member->ndim++] = (int64_t)length[axis];
  hid_t base = shd_hdf5_handle(H5Tget_super(type), &status, error);
  if (!status) status = describe_element(base, member, error);
  shd_hdf5_release(base);
  return status;
}

shardeal_status shd_member_describe(hid_t type, const shd_shape *shape, shd_member *member,
                                    shardeal_error *error) {
  *member = (shd_member){.ndim = shape->ndim};
  for (int axis = 0; axis < shape->ndim; axis++)
    member->length[axis] = (int64_t)shape->length[axis];
  shardeal_status status = describe_element(type, member, error);
  if (!member->unfit && shape->ndim == 0) member->unfit = "single values, or " TOO_MANY_AXES;
  return status;
}

/* Makes a compound of one member, which may itself be narrowed by the rest of the path. */
static shardeal_status narrow(hid_t compound, unsigned number, const char *name, const char *rest,
                              const shd_shape *shape, shd_member *member, hid_t *reading,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hid_t type = shd_hdf5_handle(H5Tget_member_type(compound, number), &status, error), inner = 0;
  if (!status) status = shd_member_find(type, rest, shape, member, &inner, error);
  if (!status)
    *reading = shd_hdf5_handle(H5Tcreate(H5T_COMPOUND, H5Tget_size(inner)), &status, error);
  if (!status) status = shd_hdf5(H5Tinsert(*reading, name, 0, inner), error);
  shd_hdf5_release(inner);
  shd_hdf5_release(type);
  return status;
}

shardeal_status shd_member_find(hid_t type, const char *path, const shd_shape *shape,
                                shd_member *member, hid_t *reading, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *reading = H5I_INVALID_HID;
  if (!*path) {
    *reading = shd_hdf5_handle(H5Tcopy(type), &status, error);
    return status ? status : shd_member_describe(type, shape, member, error);
  }
  /* A member's name may hold a slash, so the path can't simply be split. */
  for (int number = 0; H5Tget_class(type) == H5T_COMPOUND && number < H5Tget_nmembers(type);
       number++) {
    char *name = H5Tget_member_name(type, (unsigned)number);
    if (!name) return shd_hdf5(-1, error);
    size_t length = strlen(name);
    const char *rest = strncmp(path + 1, name, length) == 0 ? path + 1 + length : "?";
    bool leads_there =
        !*rest || (*rest == '/' && H5Tget_member_class(type, (unsigned)number) == H5T_COMPOUND);
    if (leads_there)
      status = narrow(type, (unsigned)number, name, rest, shape, member, reading, error);
    H5free_memory(name);
    if (leads_there) return status;
  }
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "there is no member '%s'", path + 1);
}
