#include "hdf5/pieces.h"

#include "base/arithmetic.h"

int64_t shd_shape_row_bytes(const shd_shape *shape) {
  int64_t bytes = shape->item_bytes;
  for (int axis = 1; axis < shape->ndim; axis++)
    bytes = shd_multiply(bytes, (int64_t)shape->length[axis]);
  return bytes;
}

shd_shape shd_shape_box(const shd_shape *shape, int64_t limit) {
  shd_shape box = *shape;
  int64_t room = shd_max(1, limit / shape->item_bytes);
  for (int axis = shape->ndim - 1; axis > 0; axis--) {
    int64_t length = shd_max(1, (int64_t)shape->length[axis]);
    box.length[axis] = (hsize_t)shd_divide_up(length, shd_divide_up(length, room)); /* evenly */
    room = shd_max(1, room / length);
  }
  box.length[0] = (hsize_t)room;
  return box;
}

static int64_t run_length(const shd_run *run, int axis) {
  return axis == 0 ? run->count : (int64_t)run->shape->length[axis];
}

int64_t shd_run_pieces(const shd_run *run) {
  shd_shape box = shd_shape_box(run->shape, run->limit);
  int64_t pieces = 1;
  for (int axis = 0; axis < box.ndim; axis++)
    pieces *= shd_divide_up(run_length(run, axis), (int64_t)box.length[axis]);
  return pieces;
}

/* Finds a piece's corner and lengths, and returns its offset in bytes. */
static int64_t locate(const shd_run *run, int64_t number, hsize_t *start, hsize_t *count) {
  shd_shape box = shd_shape_box(run->shape, run->limit);
  int64_t offset = 0, stride = box.item_bytes;
  for (int axis = box.ndim - 1; axis >= 0; axis--) {
    int64_t length = run_length(run, axis), step = (int64_t)box.length[axis];
    int64_t steps = shd_divide_up(length, step), corner = number % steps * step;
    start[axis] = (hsize_t)corner + (axis == 0 ? (hsize_t)run->first : 0);
    count[axis] = (hsize_t)shd_min(step, length - corner);
    offset += corner * stride;
    stride *= length;
    number /= steps;
  }
  return offset;
}

shardeal_status shd_piece_select(const shd_run *run, int64_t number, shd_piece *piece,
                                 shardeal_error *error) {
  const shd_shape *shape = run->shape;
  hsize_t start[SHD_MAX_AXES], count[SHD_MAX_AXES] = {0};
  bool exists = number < shd_run_pieces(run);
  piece->offset = exists ? locate(run, number, start, count) : 0;

  /* Both spaces have the same axes: otherwise HDF5 maps chunks to memory element by element. */
  shardeal_status status = SHARDEAL_OK;
  piece->in_file =
      shd_hdf5_handle(H5Screate_simple(shape->ndim, shape->length, NULL), &status, error);
  piece->in_memory = shd_hdf5_handle(H5Screate_simple(shape->ndim, count, NULL), &status, error);
  if (status) return status;
  if (exists)
    return shd_hdf5(H5Sselect_hyperslab(piece->in_file, H5S_SELECT_SET, start, NULL, count, NULL),
                    error);
  status = shd_hdf5(H5Sselect_none(piece->in_file), error);
  return status ? status : shd_hdf5(H5Sselect_none(piece->in_memory), error);
}

void shd_piece_release(shd_piece *piece) {
  shd_hdf5_release(piece->in_file);
  shd_hdf5_release(piece->in_memory);
}
