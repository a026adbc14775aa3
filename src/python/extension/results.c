/* Results. */
#include "extension.h"

SHP_FUNCTION(results_open) {
  const char *path;
  shardeal_options *options;
  shardeal_results *results;
  if (!shp_begin(call, "@yO&", &path, shp_to_options, &options)) return NULL;
  shardeal_status status =
      shardeal_results_open(call->object, path, options, &results, &call->error);
  return shp_leave(call, status) ? shp_wrap(SHP_RESULTS, results) : NULL;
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

SHP_FUNCTION(results_put) {
  shardeal_batch *batch;
  PyObject *items;
  if (!shp_parse(call, "@O&O!", shp_to_batch, &batch, &PyTuple_Type, &items)) return NULL;
  int count = (int)PyTuple_Size(items);
  shardeal_result *fields = shp_allocate(call, count, sizeof *fields);
  if (!fields) return NULL;
  for (int f = 0; f < count; f++)
    if (!read_field(PyTuple_GetItem(items, f), &fields[f])) return NULL;
  return shp_none(call, shardeal_results_put(shp_enter(call, call->handle), batch, fields, count,
                                             &call->error));
}

SHP_FUNCTION(results_are_of_workers) {
  return shp_parse(call, "@") ? PyBool_FromLong(shardeal_results_are_of_workers(call->object))
                              : NULL;
}

/* Returns the notes. */
SHP_FUNCTION(results_commit) {
  if (!shp_begin(call, "@")) return NULL;
  if (!shp_leave(call, shardeal_results_commit(call->object, &call->error))) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_results_note(call->object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_results_note(call->object, number)));
  return notes;
}

SHP_FUNCTION(results_discard) {
  if (!shp_begin(call, "@")) return NULL;
  shardeal_results_discard(call->object);
  return shp_none(call, SHARDEAL_OK);
}
