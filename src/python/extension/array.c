#include "extension.h"

#include <string.h>

static const int NUMPY_TYPES[] = {
    [SHARDEAL_BOOL] = NPY_BOOL,       [SHARDEAL_INT8] = NPY_INT8,
    [SHARDEAL_INT16] = NPY_INT16,     [SHARDEAL_INT32] = NPY_INT32,
    [SHARDEAL_INT64] = NPY_INT64,     [SHARDEAL_UINT8] = NPY_UINT8,
    [SHARDEAL_UINT16] = NPY_UINT16,   [SHARDEAL_UINT32] = NPY_UINT32,
    [SHARDEAL_UINT64] = NPY_UINT64,   [SHARDEAL_FLOAT16] = NPY_FLOAT16,
    [SHARDEAL_FLOAT32] = NPY_FLOAT32, [SHARDEAL_FLOAT64] = NPY_FLOAT64};

PyObject *shp_array(shardeal_type type, int ndim, const int64_t *shape, const void *data,
                    PyObject *owner) {
  npy_intp lengths[SHARDEAL_MAX_AXES];
  for (int axis = 0; axis < ndim; axis++) lengths[axis] = shape[axis];
  PyObject *array = owner
                        ? PyArray_SimpleNewFromData(ndim, lengths, NUMPY_TYPES[type], (void *)data)
                        : PyArray_SimpleNew(ndim, lengths, NUMPY_TYPES[type]);
  if (!array) return NULL;
  if (owner) {
    if (PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner))) Py_CLEAR(array);
  } else if (data) {
    PyArrayObject *copy = (PyArrayObject *)array;
    memcpy(PyArray_DATA(copy), data, (size_t)PyArray_NBYTES(copy));
  }
  return array;
}

int shp_to_values(PyObject *object, void *values) {
  PyArrayObject *array = (PyArrayObject *)object;
  bool is_plain = PyArray_Check(object) && PyArray_ISCARRAY_RO(array);
  for (shardeal_type type = SHARDEAL_BOOL; is_plain && type <= SHARDEAL_FLOAT64; type++) {
    if (!PyArray_EquivTypenums(PyArray_TYPE(array), NUMPY_TYPES[type])) continue;
    *(shp_values *)values = (shp_values){PyArray_DATA(array), type, PyArray_SIZE(array)};
    return 1;
  }
  PyErr_SetString(PyExc_TypeError,
                  "a contiguous numpy array of bools, integers or floats is needed");
  return 0;
}

void *shp_pointers(PyObject *tuple, const void *(*get)(PyObject *item)) {
  Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 0) return NULL;
  const void **pointers = PyMem_Calloc((size_t)count + 1, sizeof *pointers);
  if (!pointers) return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    if (item != Py_None) pointers[i] = get(item);
  }
  if (!PyErr_Occurred()) return pointers;
  PyMem_Free(pointers);
  return NULL;
}

const void *shp_text(PyObject *bytes) {
  char *text = NULL;
  return PyBytes_AsStringAndSize(bytes, &text, NULL) ? NULL : text;
}

void shp_append(PyObject **list, PyObject *item) {
  if (*list && (!item || PyList_Append(*list, item))) Py_CLEAR(*list);
  Py_XDECREF(item);
}

PyObject *shp_shape(int ndim, const int64_t *shape) {
  PyObject *list = PyList_New(0);
  for (int axis = 0; list && axis < ndim; axis++)
    shp_append(&list, PyLong_FromLongLong(shape[axis]));
  return list;
}

SHP_FUNCTION(convert) {
  shp_values from, to;
  if (!shp_begin(call, "O&O&", shp_to_values, &from, shp_to_values, &to)) return NULL;
  return shp_none(
      call, shardeal_convert(from.data, from.type, to.data, to.type, from.count, &call->error));
}

SHP_FUNCTION(neighbours) {
  shp_values positions, cell, periodic;
  double cutoff;
  int threads;
  if (!shp_begin(call, "O&O&O&di", shp_to_values, &positions, shp_to_values, &cell, shp_to_values,
                 &periodic, &cutoff, &threads))
    return NULL;
  shardeal_neighbours *search;
  const shardeal_edges *edges = NULL;
  shardeal_status status = shardeal_neighbours_create(cutoff, &search, &call->error);
  if (!status) status = shardeal_neighbours_set_threads(search, threads, &call->error);
  if (!status)
    status = shardeal_neighbours_find(search, positions.data, positions.count / 3, cell.data,
                                      periodic.data, &edges, &call->error);
  PyObject *result = NULL;
  if (shp_leave(call, status) && edges)
    result = Py_BuildValue(
        "NN", shp_array(SHARDEAL_INT32, 2, (int64_t[]){edges->count, 2}, edges->pairs, NULL),
        shp_array(SHARDEAL_INT32, 2, (int64_t[]){edges->count, 3}, edges->shifts, NULL));
  shardeal_neighbours_destroy(search);
  return result;
}
