/* The numbers inside a stored type: all of it, or a member of a compound, at any depth. */
#include "hdf5/types.h"

#include <shardeal/foreign.h>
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

/* The member of a compound that a path starts with. A name may hold a slash, so the path can't
 * simply be split. Release *name whatever the outcome. */
static shardeal_status open_member(hid_t type, const char *path, char **name, hid_t *member,
                                   shardeal_error *error) {
  for (int m = 0; H5Tget_class(type) == H5T_COMPOUND && m < H5Tget_nmembers(type); m++) {
    H5free_memory(*name);
    *name = H5Tget_member_name(type, (unsigned)m);
    if (!*name) return shd_hdf5(-1, error);
    const char *rest =
        strncmp(path + 1, *name, strlen(*name)) == 0 ? path + 1 + strlen(*name) : "?";
    if (!*rest || (*rest == '/' && H5Tget_member_class(type, (unsigned)m) == H5T_COMPOUND))
      return shd_hdf5(*member = H5Tget_member_type(type, (unsigned)m), error);
  }
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the array has no member '%s'", path + 1);
}

shardeal_status shardeal_foreign_member(int64_t stored, const char *path,
                                        shardeal_member_reader reader, void *context,
                                        int64_t *reading, shardeal_error *error) {
  *reading = 0;
  if (!*path) return reader(context, stored, reading, error);
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  char *name = NULL;
  hid_t member = 0, inner = 0;
  shardeal_status status = open_member(stored, path, &name, &member, error);
  if (!status)
    status =
        shardeal_foreign_member(member, path + 1 + strlen(name), reader, context, &inner, error);
  if (!status && inner > 0) {
    *reading = shd_hdf5_handle(H5Tcreate(H5T_COMPOUND, H5Tget_size(inner)), &status, error);
    if (!status) status = shd_hdf5(H5Tinsert(*reading, name, 0, inner), error);
  }
  shd_hdf5_release(inner);
  shd_hdf5_release(member);
  H5free_memory(name);
  shd_hdf5_leave(entry);
  return status;
}
