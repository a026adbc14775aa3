/* Statistics, distinct values and references, as tuples and arrays. */
#include "extension.h"

#include <string.h>

static PyObject *describe_summary(const shardeal_summary *of) {
  return Py_BuildValue("LLdddddd", (long long)of->count, (long long)of->missing, of->sum, of->min,
                       of->max, of->mean, of->std, of->rms);
}

static PyObject *describe_distribution(const shardeal_distribution *of) {
  const shardeal_histogram *histogram = &of->histogram;
  PyObject *along = of->axis ? PyList_New(0) : Py_NewRef(Py_None);
  for (int64_t place = 0; along && place < of->length; place++)
    shp_append(&along, describe_summary(&of->along[place]));
  return Py_BuildValue(
      "yNN(Ndd)", of->name, describe_summary(&of->summary), along,
      shp_array(SHARDEAL_INT64, 1, &(int64_t){histogram->bins}, histogram->counts, NULL),
      histogram->start, histogram->width);
}

static PyObject *describe_all(const shardeal_distribution *all, int count) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) shp_append(&list, describe_distribution(&all[i]));
  return list;
}

SHP_FUNCTION(dataset_statistics) {
  const char *by, *keep;
  shardeal_options *options;
  shardeal_statistics *found;
  int64_t count;
  if (!shp_begin(call, "@zsO&", &by, &keep, shp_to_options, &options)) return NULL;
  if (!shp_leave(call, shardeal_dataset_statistics_by(call->object, by, keep, options, &found,
                                                      &count, &call->error)))
    return NULL;
  PyObject *result = PyList_New(0);
  for (const shardeal_statistics *own = found; result && own < found + count; own++)
    shp_append(&result, Py_BuildValue("LLNNdd", (long long)own->value, (long long)own->samples,
                                      describe_all(own->fields, own->field_count),
                                      describe_all(own->levels, own->level_count),
                                      own->mean_neighbours, own->mean_neighbours_of_connected));
  shardeal_statistics_destroy(found);
  return result;
}

/* With a target, the values come with their references, and else with their occurrences. */
SHP_FUNCTION(dataset_values) {
  const char *field, *target;
  shardeal_options *options;
  shardeal_values *found;
  if (!shp_begin(call, "@zzO&", &field, &target, shp_to_options, &options)) return NULL;
  shardeal_status status =
      target ? shardeal_dataset_fit_references(call->object, *target ? target : NULL, field,
                                               options, &found, &call->error)
             : shardeal_dataset_values(call->object, field, options, &found, &call->error);
  if (!shp_leave(call, status)) return NULL;
  PyObject *result =
      Py_BuildValue("NN", shp_array(SHARDEAL_INT64, 1, &found->count, found->values, NULL),
                    target ? shp_array(SHARDEAL_FLOAT64, 1, &found->count, found->references, NULL)
                           : shp_array(SHARDEAL_INT64, 1, &found->count, found->occurrences, NULL));
  shardeal_values_destroy(found);
  return result;
}

/* A rank that can't make its array still makes the call, so that the others don't wait. */
SHP_FUNCTION(dataset_column) {
  const char *name;
  if (!shp_parse(call, "@s", &name)) return NULL;
  const shardeal_field *field;
  PyArrayObject *array = NULL;
  if (!shardeal_dataset_column_field(call->object, name, &field, NULL)) {
    int64_t shape[SHARDEAL_MAX_ROW_AXES + 1] = {shardeal_dataset_size(call->object)};
    for (int axis = 0; axis < field->ndim; axis++) shape[axis + 1] = field->shape[axis];
    array = (PyArrayObject *)shp_array(field->type, field->ndim + 1, shape, NULL, NULL);
    PyErr_Clear();
  }
  void *data = array ? PyArray_DATA(array) : NULL;
  size_t bytes = array ? (size_t)PyArray_NBYTES(array) : 0;
  shardeal_dataset *dataset = shp_enter(call, call->handle);
  if (shp_leave(call, shardeal_dataset_column(dataset, name, data, bytes, &call->error)))
    return array ? (PyObject *)array : PyErr_NoMemory();
  Py_XDECREF((PyObject *)array);
  return NULL;
}

SHP_FUNCTION(dataset_reduce) {
  const char *field, *reduction;
  shp_values values;
  if (!shp_begin(call, "@ssO&", &field, &reduction, shp_to_values, &values)) return NULL;
  return shp_none(
      call, shardeal_dataset_reduce(call->object, field, reduction, values.data, &call->error));
}

SHP_FUNCTION(dataset_column_categories) {
  const char *name;
  const shardeal_field *field;
  if (!shp_parse(call, "@s", &name)) return NULL;
  int64_t count =
      shardeal_dataset_column_field(call->object, name, &field, NULL) ? 0 : field->category_count;
  PyObject *names = PyList_New(0);
  for (int64_t c = 0; names && c < count; c++)
    shp_append(&names, PyUnicode_DecodeUTF8(field->categories[c],
                                            (Py_ssize_t)strlen(field->categories[c]), "replace"));
  return names;
}
