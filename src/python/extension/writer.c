#include "extension.h"

#include <stdlib.h>

SHP_FUNCTION(writer_open) {
  MPI_Comm comm;
  const char *path;
  shardeal_schema *schema;
  shardeal_options *options;
  int gzip;
  double cutoff;
  if (!shp_begin(call, "O&yO&O&id", shp_to_comm, &comm, &path, shp_to_schema, &schema,
                 shp_to_options, &options, &gzip, &cutoff))
    return NULL;
  shardeal_writer *writer;
  shardeal_status status = shardeal_writer_open(comm, path, schema, options, &writer, &call->error);
  if (!status) status = shardeal_writer_set_gzip(writer, gzip, &call->error);
  if (!status) status = shardeal_writer_set_cutoff(writer, cutoff, &call->error);
  if (status) shardeal_writer_close(writer);
  return shp_leave(call, status) ? shp_wrap(SHP_WRITER, writer) : NULL;
}

SHP_FUNCTION(writer_append) {
  shardeal_samples *samples;
  if (!shp_parse(call, "@O&", shp_to_samples, &samples)) return NULL;
  return shp_none(call,
                  shardeal_writer_append(shp_enter(call, call->handle), samples, &call->error));
}

SHP_FUNCTION(writer_add_strings) {
  const char *name, **strings;
  PyObject *texts;
  if (!shp_parse(call, "@sO", &name, &texts) || !(strings = shp_list(call, texts, shp_text)))
    return NULL;
  int64_t count = PyTuple_Size(texts);
  return shp_none(call, shardeal_writer_add_strings(shp_enter(call, call->handle), name, strings,
                                                    count, &call->error));
}

SHP_FUNCTION(writer_commit) {
  if (!shp_parse(call, "@")) return NULL;
  return shp_none(call, shardeal_writer_commit(shp_enter(call, call->handle), &call->error));
}

SHP_FUNCTION(read_strings) {
  const char *path, *name;
  if (!shp_parse(call, "ys", &path, &name)) return NULL;
  char **strings;
  int64_t count;
  shp_enter(call, NULL);
  if (!shp_leave(call, shardeal_read_strings(path, name, &strings, &count, &call->error)))
    return NULL;
  PyObject *list = PyList_New(0);
  for (int64_t i = 0; list && i < count; i++) shp_append(&list, PyUnicode_FromString(strings[i]));
  free(strings);
  return list;
}

SHP_FUNCTION(output_format) {
  const char *path, *format;
  if (!shp_parse(call, "y", &path) ||
      !shp_leave(call, shardeal_output_format(path, &format, &call->error)))
    return NULL;
  return PyUnicode_FromString(format);
}

SHP_FUNCTION(dataset_save) {
  const char *path;
  int gzip;
  if (!shp_begin(call, "@yi", &path, &gzip)) return NULL;
  return shp_none(call, shardeal_dataset_save(call->object, path, gzip, &call->error));
}

typedef struct visit {
  const shardeal_schema *schema;
  PyObject *function;
} visit;

/* The function gets copies: each level's row counts, and then each field's values. It returns None,
 * or the status and the message of a failure. */
static shardeal_status call_visitor(void *context, const shardeal_samples *samples,
                                    shardeal_error *error) {
  const visit *self = context;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *arrays = PyList_New(0);
  for (int l = 0; l < shardeal_schema_level_count(self->schema); l++)
    shp_append(&arrays, shp_array(SHARDEAL_INT64, 1, &samples->count, samples->rows[l], NULL));
  for (int f = 0; f < shardeal_schema_field_count(self->schema); f++) {
    const shardeal_field *field = shardeal_schema_field(self->schema, f);
    int64_t shape[SHARDEAL_MAX_ROW_AXES + 1] = {0};
    for (int64_t i = 0; i < samples->count; i++)
      shape[0] += field->level < 0 ? 1 : samples->rows[field->level][i];
    for (int axis = 0; axis < field->ndim; axis++) shape[axis + 1] = field->shape[axis];
    shp_append(&arrays, shp_array(field->type, field->ndim + 1, shape, samples->fields[f], NULL));
  }
  PyObject *failure = PyObject_CallFunction(self->function, "N", arrays);
  int status = failure == Py_None ? SHARDEAL_OK : SHARDEAL_ERROR_CALLBACK;
  const char *message = "interrupted";
  if (failure && status) PyArg_ParseTuple(failure, "iy", &status, &message);
  if (status) shardeal_fail(error, status, "%s", message);
  Py_XDECREF(failure);
  PyGILState_Release(gil);
  return status;
}

SHP_FUNCTION(dataset_visit) {
  visit self;
  if (!shp_begin(call, "@O", &self.function)) return NULL;
  self.schema = shardeal_dataset_schema(call->object);
  shardeal_status status = shardeal_dataset_visit(call->object, call_visitor, &self, &call->error);
  shp_leave(call, SHARDEAL_OK);
  return PyErr_Occurred() ? NULL : shp_none(call, status);
}
