#include "hdf5/storage.h"

#include "base/arithmetic.h"
#include "base/memory.h"

/* An array may be this large whatever it stores, and beyond that this many times what it stores.
 * gzip reaches a factor of about 1,000. */
#define FREE_CLAIM (256 * SHD_MIB)
#define LARGEST_INFLATION 4096

#define LARGEST_PIECE (1024 * SHD_MIB)
#define CHUNKS_IN_PIECE 1024 /* HDF5 takes some kilobytes for each chunk that a call touches */
#define LARGEST_CACHE (1024 * SHD_MIB)
#define MOST_CACHE_SLOTS 1000003

static int64_t shape_bytes(const shd_shape *shape) {
  return shd_multiply((int64_t)shape->length[0], shd_shape_row_bytes(shape));
}

static shardeal_status read_shape(hid_t array, shd_shape *shape, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hid_t type = shd_hdf5_handle(H5Dget_type(array), &status, error);
  hid_t space = shd_hdf5_handle(H5Dget_space(array), &status, error);
  shape->item_bytes = shd_max(1, (int64_t)H5Tget_size(type));
  if (!status && H5Sget_simple_extent_ndims(space) <= SHD_MAX_AXES) {
    shape->ndim = H5Sget_simple_extent_dims(space, shape->length, NULL);
    status = shd_hdf5(shape->ndim, error);
  }
  for (int axis = 0; axis < shape->ndim; axis++)
    if (shape->length[axis] > INT64_MAX) shape->length[axis] = INT64_MAX;
  shd_hdf5_release(space);
  shd_hdf5_release(type);
  return status;
}

shardeal_status shd_storage_of(hid_t array, shd_storage *storage, shardeal_error *error) {
  *storage = (shd_storage){0};
  shardeal_status status = read_shape(array, &storage->shape, error);
  hid_t creation = shd_hdf5_handle(H5Dget_create_plist(array), &status, error);
  H5D_layout_t layout = H5Pget_layout(creation);
  storage->is_filtered = H5Pget_nfilters(creation) > 0;
  storage->is_elsewhere = layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0;
  if (!status && layout == H5D_CHUNKED && storage->shape.ndim > 0) {
    storage->chunk = storage->shape;
    status = shd_hdf5(H5Pget_chunk(creation, storage->chunk.ndim, storage->chunk.length), error);
    if (!status && shape_bytes(&storage->chunk) == 0)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "its chunks are empty");
  }
  shd_hdf5_release(creation);
  return status;
}

static shardeal_status check_filters(hid_t array, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hid_t creation = shd_hdf5_handle(H5Dget_create_plist(array), &status, error);
  for (int i = 0; !status && i < H5Pget_nfilters(creation); i++) {
    char name[48] = "";
    H5Z_filter_t filter =
        H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
    status = shd_hdf5(filter, error);
    if (!status && H5Zfilter_avail(filter) <= 0)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "it is compressed with the filter '%s' (number %d), which this HDF5 "
                             "lacks; install the filter's plugin, or name its folder in "
                             "HDF5_PLUGIN_PATH",
                             name, filter);
  }
  shd_hdf5_release(creation);
  return status;
}

/* The chunks that lie side by side, across the same rows. */
static int64_t chunks_across(const shd_storage *storage) {
  int64_t chunks = 1;
  for (int axis = 1; axis < storage->chunk.ndim; axis++)
    chunks = shd_multiply(chunks, shd_divide_up((int64_t)storage->shape.length[axis],
                                                (int64_t)storage->chunk.length[axis]));
  return chunks;
}

static int64_t chunk_count(const shd_storage *storage) {
  return shd_multiply(
      shd_divide_up((int64_t)storage->shape.length[0], (int64_t)storage->chunk.length[0]),
      chunks_across(storage));
}

/* Of an array without filters. Its chunks may reach past its end. */
static int64_t whole_bytes(const shd_storage *storage) {
  return storage->chunk.ndim ? shd_multiply(chunk_count(storage), shape_bytes(&storage->chunk))
                             : shape_bytes(&storage->shape);
}

/* For an array with filters, whose size doesn't tell. */
static bool lacks_chunks(hid_t array, const shd_storage *storage) {
#if H5_VERSION_GE(1, 10, 5)
  hsize_t chunks;
  hid_t space = H5Dget_space(array);
  bool lacks =
      H5Dget_num_chunks(array, space, &chunks) >= 0 && (int64_t)chunks < chunk_count(storage);
  shd_hdf5_release(space);
  return lacks;
#else
  return H5Dget_storage_size(array) == 0 && shape_bytes(&storage->shape) > 0;
#endif
}

/* Whether a virtual array has values that no source gives. A mapping without an end gives all. */
static bool lacks_mappings(hid_t array) {
  hid_t creation = H5Dget_create_plist(array), whole = H5Dget_space(array);
  size_t mappings = 0;
  int64_t left = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL && H5Pget_virtual_count(creation, &mappings) >= 0)
    left = H5Sget_simple_extent_npoints(whole);
  for (size_t mapping = 0; left > 0 && mapping < mappings; mapping++) {
    hid_t space = H5Pget_virtual_vspace(creation, mapping);
    int64_t given = H5Sget_select_npoints(space);
    left = given < 0 ? 0 : left - given;
    shd_hdf5_release(space);
  }
  shd_hdf5_release(whole);
  shd_hdf5_release(creation);
  return left > 0;
}

shardeal_status shd_storage_check(hid_t array, const shd_storage *storage, bool *has_holes,
                                  shardeal_error *error) {
  *has_holes = storage->is_elsewhere && lacks_mappings(array);
  if (storage->is_elsewhere) return SHARDEAL_OK;
  int64_t claimed = shape_bytes(&storage->shape);
  int64_t stored = (int64_t)(H5Dget_storage_size(array) & INT64_MAX);
  hsize_t file_bytes = 0;
  shardeal_status status = SHARDEAL_OK;
  hid_t file = shd_hdf5_handle(H5Iget_file_id(array), &status, error);
  if (!status) status = shd_hdf5(H5Fget_filesize(file, &file_bytes), error);
  shd_hdf5_release(file);
  if (status) return status;
  stored = shd_min(stored, (int64_t)file_bytes);
  /* Rows without bytes would still have to be gone through. */
  int64_t cost = shd_max(claimed, (int64_t)storage->shape.length[0]);
  if (cost > shd_max(FREE_CLAIM, shd_multiply(stored, LARGEST_INFLATION)))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "it claims %s but stores %s; the limit is %d times what is stored",
                         shd_format_size(cost).text, shd_format_size(stored).text,
                         LARGEST_INFLATION);
  *has_holes = storage->is_filtered ? lacks_chunks(array, storage) : stored < whole_bytes(storage);
  return storage->is_filtered ? check_filters(array, error) : SHARDEAL_OK;
}

bool shd_storage_is_plain(const shd_storage *storage) {
  for (int axis = 1; axis < storage->chunk.ndim; axis++)
    if (storage->chunk.length[axis] != storage->shape.length[axis]) return false;
  return !storage->is_filtered && !storage->is_elsewhere;
}

bool shd_storage_is_whole(hid_t array, const shd_storage *storage) {
  if (storage->chunk.ndim == 0) return H5Dget_offset(array) != HADDR_UNDEF;
  return H5Dget_storage_size(array) >= (hsize_t)whole_bytes(storage);
}

int64_t shd_storage_piece_bytes(const shd_storage *storage) {
  if (storage->chunk.ndim == 0) return LARGEST_PIECE;
  int64_t chunks = shd_max(CHUNKS_IN_PIECE, chunks_across(storage));
  return shd_min(LARGEST_PIECE, shd_multiply(chunks, shape_bytes(&storage->chunk)));
}

/* A read ends inside one band of chunks and the next begins there, so the cache holds a band. Plain
 * arrays need none: without it, HDF5 reads just the bytes that are asked for. */
shardeal_status shd_storage_fit_cache(const shd_storage *storage, hid_t group, const char *path,
                                      hid_t *array, shardeal_error *error) {
  if (storage->chunk.ndim == 0) return SHARDEAL_OK;
  int64_t bytes = 0, slots = 0;
  if (!shd_storage_is_plain(storage)) {
    int64_t chunk = shape_bytes(&storage->chunk), band = chunks_across(storage);
    bytes = shd_max(chunk, shd_min(LARGEST_CACHE, shd_multiply(band, chunk)));
    slots = shd_min(MOST_CACHE_SLOTS, shd_add(shd_multiply(band, 100), 1)); /* as HDF5 advises */
  }
  shardeal_status status = SHARDEAL_OK;
  hid_t access = shd_hdf5_handle(H5Pcreate(H5P_DATASET_ACCESS), &status, error);
  if (!status)
    status = shd_hdf5(H5Pset_chunk_cache(access, (size_t)slots, (size_t)bytes, 0), error);
  shd_hdf5_release(*array);
  *array = shd_hdf5_handle(H5Dopen2(group, path, access), &status, error);
  shd_hdf5_release(access);
  return status;
}
