#include "hdf5/attribute.h"

#include "base/memory.h"

#include <string.h>

/* Zeroed if the object has no such attribute. */
typedef struct attribute {
  hid_t handle, type;
  H5T_class_t kind;
  int64_t count; /* of its values */
} attribute;

static shardeal_status open_attribute(hid_t object, const char *name, attribute *opened,
                                      shardeal_error *error) {
  *opened = (attribute){0};
  htri_t exists = H5Aexists(object, name);
  shardeal_status status = shd_hdf5(exists, error);
  if (exists <= 0) return status;
  opened->handle = shd_hdf5_handle(H5Aopen(object, name, H5P_DEFAULT), &status, error);
  opened->type = shd_hdf5_handle(H5Aget_type(opened->handle), &status, error);
  hid_t space = shd_hdf5_handle(H5Aget_space(opened->handle), &status, error);
  opened->kind = H5Tget_class(opened->type);
  opened->count = H5Sget_simple_extent_npoints(space);
  shd_hdf5_release(space);
  return status;
}

static void close_attribute(const attribute *opened) {
  shd_hdf5_release(opened->type);
  shd_hdf5_release(opened->handle);
}

static shardeal_status refuse(const char *name, const char *what, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the attribute '%s' must be one %s", name, what);
}

static shardeal_status read_variable(const attribute *opened, char **text, shardeal_error *error) {
  char *read = NULL;
  shardeal_status status = shd_hdf5(H5Aread(opened->handle, opened->type, (void *)&read), error);
  *text = shd_duplicate_text(read ? read : "", &status, error);
  H5free_memory(read);
  return status;
}

static shardeal_status read_fixed(const attribute *opened, char **text, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *text = shd_allocate((int64_t)H5Tget_size(opened->type) + 1, 1, &status, error);
  if (!status) status = shd_hdf5(H5Aread(opened->handle, opened->type, *text), error);
  if (status || H5Tget_strpad(opened->type) != H5T_STR_SPACEPAD) return status;
  for (size_t end = strlen(*text); end > 0 && (*text)[end - 1] == ' ';) (*text)[--end] = '\0';
  return SHARDEAL_OK;
}

shardeal_status shd_attribute_text(hid_t object, const char *name, char **text,
                                   shardeal_error *error) {
  *text = NULL;
  attribute opened;
  shardeal_status status = open_attribute(object, name, &opened, error);
  if (!status && opened.handle && (opened.kind != H5T_STRING || opened.count != 1))
    status = refuse(name, "string", error);
  if (!status && opened.handle)
    status = H5Tis_variable_str(opened.type) > 0 ? read_variable(&opened, text, error)
                                                 : read_fixed(&opened, text, error);
  close_attribute(&opened);
  if (status) {
    free(*text);
    *text = NULL;
  }
  return status;
}

shardeal_status shd_attribute_number(hid_t object, const char *name, double *value,
                                     shardeal_error *error) {
  shd_numbers found = {.values = value, .most = 1};
  shardeal_status status = shd_attribute_numbers(object, name, &found, error);
  return status || found.count == found.exists ? status : refuse(name, "number", error);
}

shardeal_status shd_attribute_numbers(hid_t object, const char *name, shd_numbers *numbers,
                                      shardeal_error *error) {
  attribute opened;
  shardeal_status status = open_attribute(object, name, &opened, error);
  numbers->exists = opened.handle != 0;
  if (!numbers->exists) return status;
  numbers->is_float = opened.kind == H5T_FLOAT;
  if (!status && (opened.kind == H5T_INTEGER || numbers->is_float)) numbers->count = opened.count;
  numbers->is_wide = H5Tget_size(opened.type) > (numbers->is_float ? 4u : 2u);
  if (numbers->count > 0 && numbers->count <= numbers->most)
    status = shd_hdf5(H5Aread(opened.handle, H5T_NATIVE_DOUBLE, numbers->values), error);
  close_attribute(&opened);
  return status;
}

shardeal_status shd_attribute_text_if_any(hid_t object, const char *name, char **text,
                                          shardeal_error *error) {
  shardeal_status status = shd_attribute_text(object, name, text, error);
  return status == SHARDEAL_ERROR_DATA ? SHARDEAL_OK : status;
}
