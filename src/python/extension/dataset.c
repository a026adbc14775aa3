#include "request.h"

static shardeal_status close_dataset(void *dataset, shardeal_error *Py_UNUSED(error)) {
  shardeal_dataset_close(dataset);
  return SHARDEAL_OK;
}

static const shp_kind DATASET = {"data set", close_dataset};

static PyObject *leave_with(shp_call *call, shardeal_status status, shardeal_dataset *dataset) {
  return shp_leave(call, status) ? shp_wrap(&DATASET, dataset) : NULL;
}

/* Gives the data set, and the notes of packing it. */
static PyObject *open_files(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  PyObject *names, *command;
  shp_request given = {0};
  import_request *request = shp_request_start(&given);
  if (!PyArg_ParseTuple(args, "O&OO&zOO&", shp_to_comm, &comm, &names, shp_to_options,
                        &request->options, &request->format, &command, shp_to_settings,
                        &request->settings))
    return NULL;
  const char **paths = shp_pointers(names, shp_text), **python = shp_pointers(command, shp_text);
  request->inputs = (import_list){paths, (int)PyTuple_Size(names)};
  request->python = python;
  shardeal_dataset *dataset = NULL;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status status =
      paths && python ? shp_request_open(comm, request, &dataset, &call.error) : SHARDEAL_OK;
  PyObject *notes = shp_request_end(&given, &call, status);
  PyMem_Free(paths);
  PyMem_Free(python);
  if (notes) return Py_BuildValue("NN", shp_wrap(&DATASET, dataset), notes);
  shardeal_dataset_close(dataset);
  return NULL;
}

static PyObject *from_arrays(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  shardeal_schema *schema;
  shardeal_samples *samples;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&O&O&O&", shp_to_comm, &comm, shp_to_schema, &schema,
                        shp_to_samples, &samples, shp_to_options, &options))
    return NULL;
  shardeal_dataset *dataset;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status status =
      shardeal_dataset_from_arrays(comm, schema, samples, options, &dataset, &call.error);
  return leave_with(&call, status, dataset);
}

static const void *dataset_of(PyObject *capsule) {
  shp_handle *handle;
  return shp_open_handle(capsule, &handle) ? handle->object : NULL;
}

static PyObject *concat(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *capsules, *names, *given, *result = NULL;
  shardeal_options *options = NULL;
  shp_handle *first;
  if (!PyArg_ParseTuple(args, "OOO", &capsules, &names, &given) ||
      (given != Py_None && !shp_to_options(given, &options)))
    return NULL;
  shardeal_dataset **parts = shp_pointers(capsules, dataset_of), *joined;
  const char **texts = parts && names != Py_None ? shp_pointers(names, shp_text) : NULL;
  if (parts && (texts || names == Py_None) &&
      shp_free_handle(PyTuple_GetItem(capsules, 0), &first)) {
    int count = (int)PyTuple_Size(capsules);
    shp_call call;
    shp_enter(&call, first);
    shardeal_status status =
        shardeal_dataset_concat(parts, texts, count, options, &joined, &call.error);
    result = leave_with(&call, status, joined);
  }
  PyMem_Free(parts);
  PyMem_Free(texts);
  return result;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  return shp_none_if(shp_leave(&call, shardeal_dataset_load(call.object, &call.error)));
}

static PyObject *get_facts(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  return Py_BuildValue("LLKd", (long long)shardeal_dataset_size(handle->object),
                       (long long)shardeal_dataset_total_bytes(handle->object),
                       (unsigned long long)shardeal_dataset_fingerprint(handle->object),
                       shardeal_dataset_cutoff(handle->object));
}

static PyObject *get_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  return shp_describe_schema(shardeal_dataset_schema(handle->object));
}

static PyObject *get_notes(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_dataset_note(handle->object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_dataset_note(handle->object, number)));
  return notes;
}

static PyObject *total_rows(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  const char *level;
  if (!PyArg_ParseTuple(args, "O&s", shp_free_handle, &handle, &level)) return NULL;
  return PyLong_FromLongLong(shardeal_dataset_total_rows(handle->object, level));
}

static PyObject *fill_ids(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  long long first;
  shp_values ids;
  shardeal_error error;
  return shp_none_if(
      PyArg_ParseTuple(args, "O&LO&", shp_free_handle, &handle, &first, shp_to_values, &ids) &&
      shp_check(shardeal_dataset_ids(handle->object, first, ids.count, ids.data, &error), &error));
}

static PyObject *places_to_ids(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  shp_values places;
  if (!PyArg_ParseTuple(args, "O&O&", shp_free_handle, &handle, shp_to_values, &places))
    return NULL;
  int64_t *values = places.data;
  shardeal_error error;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < places.count; i++)
    status = shardeal_dataset_ids(handle->object, values[i], 1, &values[i], &error);
  return shp_none_if(shp_check(status, &error));
}

/* A copy, because an array may outlive the data set. */
static PyObject *row_counts(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *level;
  const int32_t *counts;
  shp_call call;
  if (!shp_begin(&call, args, "s", &level)) return NULL;
  if (!shp_leave(&call, shardeal_dataset_row_counts(call.object, level, &counts, &call.error)))
    return NULL;
  int64_t size = shardeal_dataset_total_rows(call.object, "sample");
  return shp_array(SHARDEAL_INT32, 1, &size, counts, NULL);
}

static PyObject *select_fields(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  PyObject *names, *new_names, *result = NULL;
  if (!PyArg_ParseTuple(args, "O&OO", shp_free_handle, &handle, &names, &new_names)) return NULL;
  const char **fields = shp_pointers(names, shp_text);
  const char **renamed = fields ? shp_pointers(new_names, shp_text) : NULL;
  if (renamed) {
    int count = (int)PyTuple_Size(names);
    shardeal_dataset *view;
    shp_call call;
    shardeal_status status = shardeal_dataset_select(shp_enter(&call, handle), fields, renamed,
                                                     count, &view, &call.error);
    result = leave_with(&call, status, view);
  }
  PyMem_Free(fields);
  PyMem_Free(renamed);
  return result;
}

static PyObject *in_units(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *units;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "z", &units)) return NULL;
  shardeal_status status = shardeal_dataset_in_units(call.object, units, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *allow_overlap(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  shardeal_status status = shardeal_dataset_allow_overlap(call.object, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *slice(PyObject *Py_UNUSED(module), PyObject *args) {
  long long first, count, stride;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "LLL", &first, &count, &stride)) return NULL;
  shardeal_status status =
      shardeal_dataset_slice(call.object, first, count, stride, &view, &call.error);
  return leave_with(&call, status, view);
}

/* Frees the array. */
static PyObject *leave_with_all(shp_call *call, shardeal_status status, shardeal_dataset **parts,
                                int count) {
  PyObject *list = shp_leave(call, status) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < count; i++) shp_append(&list, shp_wrap(&DATASET, parts[i]));
  PyMem_Free(parts);
  return list;
}

static PyObject *split(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  shp_values weights;
  unsigned long long seed;
  const char *by, *stratify;
  if (!PyArg_ParseTuple(args, "O&O&Kzz", shp_free_handle, &handle, shp_to_values, &weights, &seed,
                        &by, &stratify))
    return NULL;
  int count = (int)weights.count;
  shardeal_dataset **parts = PyMem_Calloc((size_t)count + 1, sizeof(shardeal_dataset *));
  if (!parts) return PyErr_NoMemory();
  shp_call call;
  shardeal_dataset *dataset = shp_enter(&call, handle);
  shardeal_status status;
  if (by)
    status = shardeal_dataset_split_by(dataset, by, weights.data, count, seed, parts, &call.error);
  else if (stratify)
    status = shardeal_dataset_split_stratified(dataset, stratify, weights.data, count, seed, parts,
                                               &call.error);
  else
    status = shardeal_dataset_split(dataset, weights.data, count, seed, parts, &call.error);
  return leave_with_all(&call, status, parts, count);
}

static PyObject *by_file(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  int count = shardeal_dataset_file_count(handle->object);
  shardeal_dataset **parts = PyMem_Calloc((size_t)count + 1, sizeof(shardeal_dataset *));
  if (!parts) return PyErr_NoMemory();
  shp_call call;
  shardeal_status status = shardeal_dataset_by_file(shp_enter(&call, handle), parts, &call.error);
  return leave_with_all(&call, status, parts, count);
}

static PyObject *assign(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *field;
  shp_values values, shape;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "sO&O&", &field, shp_to_values, &values, shp_to_values, &shape))
    return NULL;
  shardeal_status status =
      shardeal_dataset_assign(call.object, field, values.type, (int)shape.count, shape.data,
                              values.data, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *subset(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_values ids;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "O&", shp_to_values, &ids)) return NULL;
  shardeal_status status =
      shardeal_dataset_subset(call.object, ids.data, ids.count, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *where(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *field;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "s", &field)) return NULL;
  shardeal_status status = shardeal_dataset_where(call.object, field, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *windows(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_options *options;
  shardeal_dataset *view;
  shp_call call;
  if (!shp_begin(&call, args, "O&", shp_to_options, &options)) return NULL;
  shardeal_status status = shardeal_dataset_windows_with(call.object, options, &view, &call.error);
  return leave_with(&call, status, view);
}

static PyObject *add_plugins(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *folder;
  if (!PyArg_ParseTuple(args, "y", &folder)) return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  return shp_none_if(shp_leave(&call, shardeal_foreign_add_plugins(folder, &call.error)));
}

PyMethodDef shp_dataset_functions[] = {
    {"add_plugins", add_plugins, METH_VARARGS, NULL},
    {"format_options", shp_format_options, METH_NOARGS, NULL},
    {"dataset_open", open_files, METH_VARARGS, NULL},
    {"dataset_from_arrays", from_arrays, METH_VARARGS, NULL},
    {"dataset_concat", concat, METH_VARARGS, NULL},
    {"dataset_load", load, METH_VARARGS, NULL},
    {"dataset_facts", get_facts, METH_O, NULL},
    {"dataset_schema", get_schema, METH_O, NULL},
    {"dataset_notes", get_notes, METH_O, NULL},
    {"dataset_total_rows", total_rows, METH_VARARGS, NULL},
    {"dataset_ids", fill_ids, METH_VARARGS, NULL},
    {"dataset_places_to_ids", places_to_ids, METH_VARARGS, NULL},
    {"dataset_row_counts", row_counts, METH_VARARGS, NULL},
    {"dataset_select", select_fields, METH_VARARGS, NULL},
    {"dataset_in_units", in_units, METH_VARARGS, NULL},
    {"dataset_allow_overlap", allow_overlap, METH_VARARGS, NULL},
    {"dataset_slice", slice, METH_VARARGS, NULL},
    {"dataset_split", split, METH_VARARGS, NULL},
    {"dataset_by_file", by_file, METH_O, NULL},
    {"dataset_assign", assign, METH_VARARGS, NULL},
    {"dataset_subset", subset, METH_VARARGS, NULL},
    {"dataset_windows", windows, METH_VARARGS, NULL},
    {"dataset_where", where, METH_VARARGS, NULL},
    {0},
};
