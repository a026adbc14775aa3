#include "extension.h"

#include <stdlib.h>

static shardeal_status close_writer(void *writer, shardeal_error *Py_UNUSED(error)) {
  shardeal_writer_close(writer);
  return SHARDEAL_OK;
}

static const shp_kind WRITER = {"writer", close_writer};

static PyObject *open_writer(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  const char *path;
  shardeal_schema *schema;
  shardeal_options *options;
  int gzip;
  double cutoff;
  if (!PyArg_ParseTuple(args, "O&yO&O&id", shp_to_comm, &comm, &path, shp_to_schema, &schema,
                        shp_to_options, &options, &gzip, &cutoff))
    return NULL;
  shardeal_writer *writer;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status status = shardeal_writer_open(comm, path, schema, options, &writer, &call.error);
  if (!status) status = shardeal_writer_set_gzip(writer, gzip, &call.error);
  if (!status) status = shardeal_writer_set_cutoff(writer, cutoff, &call.error);
  if (status) shardeal_writer_close(writer);
  return shp_leave(&call, status) ? shp_wrap(&WRITER, writer) : NULL;
}

static PyObject *append(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  shardeal_samples *samples;
  if (!PyArg_ParseTuple(args, "O&O&", shp_free_handle, &handle, shp_to_samples, &samples))
    return NULL;
  shp_call call;
  return shp_none_if(
      shp_leave(&call, shardeal_writer_append(shp_enter(&call, handle), samples, &call.error)));
}

static PyObject *add_strings(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  const char *name;
  PyObject *texts;
  if (!PyArg_ParseTuple(args, "O&sO", shp_free_handle, &handle, &name, &texts)) return NULL;
  const char **strings = shp_pointers(texts, shp_text);
  if (!strings) return NULL;
  int64_t count = PyTuple_Size(texts);
  shp_call call;
  bool added = shp_leave(&call, shardeal_writer_add_strings(shp_enter(&call, handle), name, strings,
                                                            count, &call.error));
  PyMem_Free(strings);
  return shp_none_if(added);
}

static PyObject *commit(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  shp_call call;
  return shp_none_if(
      shp_leave(&call, shardeal_writer_commit(shp_enter(&call, handle), &call.error)));
}

static PyObject *read_strings(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *path, *name;
  if (!PyArg_ParseTuple(args, "ys", &path, &name)) return NULL;
  char **strings;
  int64_t count;
  shp_call call;
  shp_enter(&call, NULL);
  if (!shp_leave(&call, shardeal_read_strings(path, name, &strings, &count, &call.error)))
    return NULL;
  PyObject *list = PyList_New(0);
  for (int64_t i = 0; list && i < count; i++) shp_append(&list, PyUnicode_FromString(strings[i]));
  free(strings);
  return list;
}

PyMethodDef shp_writer_functions[] = {
    {"read_strings", read_strings, METH_VARARGS, NULL},
    {"writer_open", open_writer, METH_VARARGS, NULL},
    {"writer_append", append, METH_VARARGS, NULL},
    {"writer_add_strings", add_strings, METH_VARARGS, NULL},
    {"writer_commit", commit, METH_O, NULL},
    {0},
};
