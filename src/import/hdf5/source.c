#include "import/hdf5/source.h"

#include <stdio.h>
#include <string.h>

shardeal_status h5in_check(int64_t result, const char *action, const char *path,
                           shardeal_error *error) {
  if (result >= 0) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't %s '%s'; is the file damaged?", action,
                       path);
}

void h5in_release(hid_t handle) {
  if (handle > 0) H5Idec_ref(handle);
}

int64_t h5in_elements(const h5in_shape *shape, int axis) {
  int64_t product = 1;
  for (; axis < shape->ndim; axis++)
    if (__builtin_mul_overflow(product, shape->length[axis], &product)) product = INT64_MAX;
  return product;
}

static bool add_axes(h5in_shape *shape, int count, const hsize_t *lengths) {
  if (count < 0 || shape->ndim + count > H5IN_MAX_AXES) return false;
  for (int axis = 0; axis < count; axis++)
    shape->length[shape->ndim++] = lengths[axis] > INT64_MAX ? INT64_MAX : (int64_t)lengths[axis];
  return true;
}

/* Adds a type's axes to the shape, and makes the same type in native numbers, if it has numbers. */
static shardeal_status unwrap(hid_t type, bool is_outermost, h5in_shape *shape, hid_t *reading,
                              shardeal_error *error) {
  H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_ARRAY && kind != H5T_VLEN)
    return shardeal_foreign_element(type, &shape->type, reading, error);
  hsize_t lengths[H5S_MAX_RANK];
  int count = kind == H5T_ARRAY ? H5Tget_array_dims2(type, lengths) : 0;
  if (!add_axes(shape, count, lengths)) return SHARDEAL_OK;
  if (kind == H5T_VLEN) {
    if (!is_outermost || shape->ndim > 1) return SHARDEAL_OK;
    shape->ragged_axis = shape->ndim;
    shape->length[shape->ndim++] = H5IN_RAGGED;
  }
  hid_t base = H5Tget_super(type), inner = 0;
  shardeal_status status = unwrap(base, false, shape, &inner, error);
  if (inner > 0)
    *reading = count ? H5Tarray_create2(inner, (unsigned)count, lengths) : H5Tvlen_create(inner);
  h5in_release(inner);
  h5in_release(base);
  return status;
}

static shardeal_status read_as_native(void *shape, hid_t type, hid_t *reading,
                                      shardeal_error *error) {
  if (H5Tget_class(type) != H5T_COMPOUND) return unwrap(type, true, shape, reading, error);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it is a compound: name a member, as PATH/MEMBER");
}

static shardeal_status describe(hid_t type, hid_t space, const char *member, h5in_shape *shape,
                                hid_t *reading, shardeal_error *error) {
  *shape = (h5in_shape){.ragged_axis = -1};
  hsize_t lengths[H5S_MAX_RANK];
  if (H5Sget_simple_extent_type(space) == H5S_NULL ||
      !add_axes(shape, H5Sget_simple_extent_dims(space, lengths, NULL), lengths))
    return SHARDEAL_OK;
  return shardeal_foreign_member(type, member, read_as_native, shape, reading, error);
}

shardeal_status h5in_shape_of(hid_t type, hid_t space, h5in_shape *shape, shardeal_error *error) {
  hid_t reading = 0;
  shardeal_status status = describe(type, space, "", shape, &reading, error);
  h5in_release(reading);
  return status;
}

/* One that is there but doesn't open counts too, so that opening it names the cause. */
static bool may_be_array(hid_t group, const char *path) {
  hid_t object = H5Oopen(group, path, H5P_DEFAULT);
  bool found = object > 0 ? H5Iget_type(object) == H5I_DATASET
                          : H5Oexists_by_name(group, path, H5P_DEFAULT) > 0;
  h5in_release(object);
  return found;
}

/* Opens what the path starts with, and cuts it before the name of a member. Names may hold '@' and
 * '/', so the file decides which reading is right. */
static shardeal_status locate(hid_t group, char *path, h5in_source *source, shardeal_error *error) {
  for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
    *end = '\0';
    if (may_be_array(group, path))
      return shardeal_foreign_open_array(group, path, &source->handle, &source->caveats, error);
    char *at = strrchr(path, '@');
    if (!at) continue;
    *at = '\0';
    source->handle = H5Aopen_by_name(group, *path ? path : ".", at + 1, H5P_DEFAULT, H5P_DEFAULT);
    *at = '@';
    source->is_attribute = source->handle > 0;
    if (source->is_attribute) return SHARDEAL_OK;
  }
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "there is no such array or attribute; shardeal inspect lists them");
}

static shardeal_status blame(const h5in_source *source, shardeal_status status,
                             shardeal_error *error) {
  if (status) shardeal_fail(error, status, "'%s': %s", source->path, error->message);
  return status;
}

shardeal_status h5in_source_open(hid_t group, const char *path, h5in_source *source,
                                 shardeal_error *error) {
  *source = (h5in_source){.path = path};
  char found[SHARDEAL_MESSAGE_SIZE];
  snprintf(found, sizeof found, "%s", path);
  shardeal_status status = locate(group, found, source, error);
  if (!status) {
    hid_t type = source->is_attribute ? H5Aget_type(source->handle) : H5Dget_type(source->handle);
    source->space =
        source->is_attribute ? H5Aget_space(source->handle) : H5Dget_space(source->handle);
    source->stored_axes = H5Sget_simple_extent_ndims(source->space);
    status = describe(type, source->space, path + strlen(found), &source->shape, &source->reading,
                      error);
    h5in_release(type);
  }
  if (!status && source->reading <= 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "it holds no numbers that a field can take, but strings or the like");
  return blame(source, status, error);
}

void h5in_source_close(h5in_source *source) {
  h5in_release(source->reading);
  h5in_release(source->space);
  h5in_release(source->handle);
  import_buffer_free(&source->values);
  import_buffer_free(&source->lengths);
  import_buffer_free(&source->spare);
}

shardeal_status h5in_source_turn(h5in_source *source, hid_t group, int axis,
                                 shardeal_error *error) {
  h5in_shape *shape = &source->shape;
  if (source->is_attribute || source->stored_axes <= axis || shape->ragged_axis >= 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'%s' must be an array with %d axes or more, none of variable length, "
                         "to have %d '_' in front",
                         source->path, axis + 1, axis);
  int64_t length = shape->length[axis];
  memmove(shape->length + 1, shape->length, (size_t)axis * sizeof length);
  shape->length[0] = length;
  source->first_axis = axis;
  /* A compound's member keeps the cache that it has. */
  return may_be_array(group, source->path)
             ? shardeal_foreign_read_along(group, source->path, axis, &source->handle, error)
             : SHARDEAL_OK;
}

shardeal_status h5in_source_decode(h5in_source *source, bool fills_unwritten,
                                   shardeal_error *error) {
  if (source->is_attribute) return SHARDEAL_OK;
  shardeal_status status = shardeal_foreign_decoding(source->handle, source->shape.type,
                                                     &source->decoding, &source->caveats, error);
  if (status) return blame(source, status, error);
  source->shape.type = source->decoding.type;
  if (fills_unwritten && !shardeal_type_is_float(source->shape.type))
    source->decoding.gap_count = 0;
  return SHARDEAL_OK;
}

static size_t stored_size(const h5in_source *source) {
  return shardeal_type_size(source->decoding.stored ? source->decoding.stored : source->shape.type);
}

/* Reads stored items, which may be arrays or variable-length entries, in place of the values. */
static shardeal_status read_items(h5in_source *source, int64_t first, int64_t count,
                                  shardeal_error *error) {
  hsize_t start[H5S_MAX_RANK] = {0}, lengths[H5S_MAX_RANK];
  h5in_shape box = source->shape;
  box.ndim = source->stored_axes;
  if (count != H5IN_WHOLE) start[source->first_axis] = (hsize_t)first, box.length[0] = count;
  for (int axis = 0; axis < box.ndim; axis++)
    lengths[axis ? axis - (axis <= source->first_axis) : source->first_axis] =
        (hsize_t)box.length[axis];
  shardeal_status status = SHARDEAL_OK;
  void *data = import_buffer_renew(&source->values, h5in_elements(&box, 0),
                                   H5Tget_size(source->reading), &status, error);
  if (status || source->values.size == 0) return status;
  if (source->is_attribute)
    return h5in_check(H5Aread(source->handle, source->reading, data), "read", source->path, error);
  hid_t memory = H5Screate_simple(box.ndim, lengths, NULL);
  herr_t result =
      box.ndim ? H5Sselect_hyperslab(source->space, H5S_SELECT_SET, start, NULL, lengths, NULL) : 0;
  if (result >= 0)
    result = H5Dread(source->handle, source->reading, memory, source->space, H5P_DEFAULT, data);
  h5in_release(memory);
  return h5in_check(result, "read", source->path, error);
}

/* Returns the values, which stay as the spare ones, and leaves source->values empty. */
static const void *set_aside(h5in_source *source) {
  import_buffer values = source->values;
  source->values = (import_buffer){source->spare.data, 0, source->spare.capacity};
  source->spare = values;
  return values.data;
}

/* Joins the entries from `first` on, and frees all. */
static shardeal_status join_entries(h5in_source *source, shardeal_status status, int64_t first,
                                    int64_t count, shardeal_error *error) {
  const h5in_shape *shape = &source->shape;
  size_t row_bytes = (size_t)h5in_elements(shape, shape->ragged_axis + 1) * stored_size(source);
  const hvl_t *entries = set_aside(source);
  source->lengths.size = 0;
  for (int64_t i = 0; i < (int64_t)(source->spare.size / sizeof *entries); i++) {
    size_t length = entries[i].len;
    if (!status && (count == H5IN_WHOLE || (i >= first && i < first + count))) {
      status = import_buffer_append(&source->lengths, &(int64_t){(int64_t)length}, 8, error);
      if (!status)
        status = import_buffer_append(&source->values, entries[i].p, length * row_bytes, error);
    }
    H5free_memory(entries[i].p);
  }
  return status;
}

/* The values were read as [before, rows, run], and become [rows, before, run]. */
static shardeal_status turn_values(h5in_source *source, size_t rows, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char *from = set_aside(source);
  char *to = import_buffer_resize(&source->values, source->spare.size, &status, error);
  size_t run = (size_t)h5in_elements(&source->shape, source->first_axis + 1) * stored_size(source);
  for (size_t i = 0, before = source->spare.size / run / rows; to && i < before; i++)
    for (size_t row = 0; row < rows; row++, from += run)
      memcpy(to + (row * before + i) * run, from, run);
  return status;
}

static shardeal_status read_stored(h5in_source *source, int64_t first, int64_t count,
                                   shardeal_error *error) {
  const h5in_shape *shape = &source->shape;
  /* HDF5 can't read a part of an attribute, or of one item. */
  bool cuts_later = count != H5IN_WHOLE && (source->is_attribute || source->stored_axes == 0);
  shardeal_status status = read_items(source, first, cuts_later ? H5IN_WHOLE : count, error);
  if (shape->ragged_axis >= 0)
    return join_entries(source, status, cuts_later ? first : 0, count, error);
  if (status || source->values.size == 0) return status;
  if (source->first_axis)
    return turn_values(source, (size_t)(count == H5IN_WHOLE ? shape->length[0] : count), error);
  if (!cuts_later) return SHARDEAL_OK;
  size_t row_bytes = (size_t)h5in_elements(shape, 1) * stored_size(source);
  char *values = source->values.data;
  source->values.size = (size_t)count * row_bytes;
  memmove(values, values + (size_t)first * row_bytes, source->values.size);
  return SHARDEAL_OK;
}

shardeal_status h5in_source_read(h5in_source *source, int64_t first, int64_t count,
                                 shardeal_type type, shardeal_error *error) {
  shardeal_status status = read_stored(source, first, count, error);
  if (status || source->values.size == 0) return status;
  shardeal_type own = source->shape.type;
  int64_t elements = (int64_t)(source->values.size / stored_size(source));
  size_t growth = shardeal_type_size(own) - stored_size(source);
  if (growth) import_buffer_extend(&source->values, elements, growth, &status, error);
  if (!status && source->decoding.stored)
    status = shardeal_foreign_decode(&source->decoding, source->values.data, own, elements, error);
  if (status || type == own) return blame(source, status, error);
  const void *from = set_aside(source);
  void *to =
      import_buffer_extend(&source->values, elements, shardeal_type_size(type), &status, error);
  if (to && shardeal_convert(from, own, to, type, elements, error)) status = SHARDEAL_ERROR_DATA;
  return blame(source, status, error);
}
