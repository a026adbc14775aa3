#include "cluster/lock.h"
#include "hdf5/conventions.h"
#include "hdf5/file.h"
#include "hdf5/types.h"
#include "hdf5/virtual.h"

#include <shardeal/foreign.h>

void shardeal_foreign_lock(void) {
  shd_lock();
}

void shardeal_foreign_unlock(void) {
  shd_unlock();
}

shardeal_status shardeal_foreign_add_plugins(const char *folder, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  /* First, since HDF5 1.10 ends its search at a folder that is absent, as its own often is. */
  shardeal_status status = shd_hdf5(H5PLprepend(folder), error);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", folder);
}

shardeal_status shardeal_foreign_open_file(const char *path, int64_t *file, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  shardeal_status status = shd_file_open(path, file, error);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", path);
}

shardeal_status shardeal_foreign_open_array(int64_t group, const char *path, int64_t *array,
                                            uint32_t *caveats, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  shardeal_status status = SHARDEAL_OK;
  shd_storage storage;
  *caveats = 0;
  *array = shd_hdf5_handle(H5Dopen2(group, path, H5P_DEFAULT), &status, error);
  status = shd_explain_version(status, error);
  if (!status) status = shd_storage_of(*array, &storage, error);
  if (!status) status = shd_caveats_of(*array, &storage, caveats, error);
  if (!status && storage.is_elsewhere) status = shd_virtual_check(*array, error);
  if (!status) status = shd_storage_fit_cache(&storage, group, path, array, error);
  if (status) {
    shd_hdf5_release(*array);
    *array = H5I_INVALID_HID;
  }
  shd_hdf5_leave(entry);
  return status;
}

static void swap_with_first(shd_shape *shape, int axis) {
  hsize_t first = shape->length[0];
  shape->length[0] = shape->length[axis];
  shape->length[axis] = first;
}

shardeal_status shardeal_foreign_read_along(int64_t group, const char *path, int axis,
                                            int64_t *array, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  shd_storage storage;
  shardeal_status status = shd_storage_of(*array, &storage, error);
  if (!status && (axis < 0 || axis >= storage.shape.ndim))
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "'%s' has no axis %d", path, axis);
  if (!status) {
    swap_with_first(&storage.shape, axis);
    swap_with_first(&storage.chunk, axis);
    status = shd_storage_fit_cache(&storage, group, path, array, error);
  }
  shd_hdf5_leave(entry);
  return status;
}

/* For the widths that the library doesn't read in place, such as 24 bits or bfloat16. */
static shardeal_type widen(hid_t stored) {
  H5T_class_t kind = H5Tget_class(stored);
  size_t size = H5Tget_size(stored);
  if (size > 8) return 0;
  if (kind == H5T_FLOAT) return size < 4 ? SHARDEAL_FLOAT32 : SHARDEAL_FLOAT64;
  if (kind != H5T_INTEGER) return 0;
  return size == 8 && H5Tget_sign(stored) == H5T_SGN_NONE ? SHARDEAL_UINT64 : SHARDEAL_INT64;
}

shardeal_status shardeal_foreign_element(int64_t stored, shardeal_type *type, int64_t *reading,
                                         shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  shd_element element;
  shardeal_status status = shd_element_of(stored, &element, error);
  *type = element.type ? element.type : widen(stored);
  *reading = 0;
  if (!status && H5Tget_class(stored) == H5T_BITFIELD && *type) /* converts to no integer */
    *reading = shd_hdf5_handle(H5Tget_native_type(stored, H5T_DIR_ASCEND), &status, error);
  else if (!status && *type)
    *reading = shd_type_to_hdf5(*type, &status, error);
  if (status) {
    shd_hdf5_release(*reading);
    *reading = 0;
  }
  shd_hdf5_leave(entry);
  return status;
}
