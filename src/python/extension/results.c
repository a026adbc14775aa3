/* Results. */
#include "extension.h"

static shardeal_status close_results(void *results, shardeal_error *Py_UNUSED(error)) {
  shardeal_results_close(results);
  return SHARDEAL_OK;
}

static const shp_kind RESULTS = {"file of results", close_results};

static PyObject *open_results(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *path;
  shardeal_options *options;
  shardeal_results *results;
  shp_call call;
  if (!shp_begin(&call, args, "yO&", &path, shp_to_options, &options)) return NULL;
  shardeal_status status = shardeal_results_open(call.object, path, options, &results, &call.error);
  return shp_leave(&call, status) ? shp_wrap(&RESULTS, results) : NULL;
}

/* From a name, a level and an array. The library refuses too many axes. */
static bool read_field(PyObject *item, shardeal_result *field) {
  PyObject *array;
  shp_values values;
  if (!PyArg_ParseTuple(item, "szO", &field->name, &field->level, &array) ||
      !shp_to_values(array, &values))
    return false;
  field->type = values.type;
  field->values = values.data;
  field->ndim = PyArray_NDIM((PyArrayObject *)array);
  for (int axis = 0; axis < field->ndim && axis < SHARDEAL_MAX_AXES; axis++)
    field->shape[axis] = PyArray_DIM((PyArrayObject *)array, axis);
  return true;
}

static PyObject *put(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  shardeal_batch *batch;
  PyObject *items;
  if (!PyArg_ParseTuple(args, "O&O&O!", shp_free_handle, &handle, shp_to_batch, &batch,
                        &PyTuple_Type, &items))
    return NULL;
  int count = (int)PyTuple_Size(items);
  shardeal_result *fields = PyMem_Calloc((size_t)count + 1, sizeof *fields);
  if (!fields) return PyErr_NoMemory();
  bool is_sound = true;
  for (int f = 0; is_sound && f < count; f++)
    is_sound = read_field(PyTuple_GetItem(items, f), &fields[f]);
  shp_call call;
  is_sound = is_sound && shp_leave(&call, shardeal_results_put(shp_enter(&call, handle), batch,
                                                               fields, count, &call.error));
  PyMem_Free(fields);
  return shp_none_if(is_sound);
}

/* Returns the notes. */
static PyObject *commit(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  if (!shp_leave(&call, shardeal_results_commit(call.object, &call.error))) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_results_note(call.object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_results_note(call.object, number)));
  return notes;
}

static PyObject *discard(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  shardeal_results_discard(call.object);
  return shp_none_if(shp_leave(&call, SHARDEAL_OK));
}

PyMethodDef shp_results_functions[] = {
    {"results_open", open_results, METH_VARARGS, NULL},
    {"results_put", put, METH_VARARGS, NULL},
    {"results_commit", commit, METH_VARARGS, NULL},
    {"results_discard", discard, METH_VARARGS, NULL},
    {0},
};
