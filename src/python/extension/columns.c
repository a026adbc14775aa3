/* A caller's samples, as encoded tables, through the rules of `pack`. */
#include "request.h"

#include "import/columns/passes.h"

#include <stdlib.h>
#include <string.h>

/* A request, with what only `write` has. */
typedef struct python_request {
  shp_request base;
  PyObject *step;    /* collective; gives the next table or None, or with False only agrees */
  PyObject *strings; /* tuples of a name and its strings, all as bytes */
  int is_alike, is_literal;
} python_request;

/* An exception has reached all ranks, and stays set until `write` returns. */
static shardeal_status step(const python_request *given, import_buffer *table,
                            shardeal_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *bytes = PyObject_CallFunction(given->step, "i", table != NULL);
  shardeal_status status =
      bytes ? SHARDEAL_END : shardeal_fail(error, SHARDEAL_ERROR_CALLBACK, "raised");
  if (!bytes && shardeal_has_timed_out()) status = SHARDEAL_ERROR_TIMEOUT;
  if (bytes && table && bytes != Py_None) {
    table->size = 0;
    status =
        import_buffer_append(table, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes), error);
  }
  Py_XDECREF(bytes);
  PyGILState_Release(gil);
  return status;
}

static shardeal_status read_table(void *context, int64_t Py_UNUSED(part), import_buffer *bytes,
                                  bool *continues, shardeal_error *error) {
  *continues = false;
  return step(context, bytes, error);
}

static shardeal_status keep_strings(import_job *job, PyObject *lists, shardeal_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  shardeal_status status = SHARDEAL_OK;
  for (Py_ssize_t i = 0; !status && i < PyTuple_Size(lists); i++) {
    PyObject *list = PyTuple_GetItem(lists, i);
    const char **texts = shp_pointers(list, shp_text);
    status = texts ? import_keep_strings(job, texts[0], texts + 1, PyTuple_Size(list) - 1, error)
                   : shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a string has a null character");
    PyMem_Free(texts);
  }
  PyErr_Clear();
  PyGILState_Release(gil);
  return status;
}

static shardeal_status open_samples(void *state, import_job *job, shardeal_error *error) {
  python_request *given = job->request->note_context;
  column_passes *passes = state;
  *passes = (column_passes){
      .read = read_table,
      .context = given,
      .fields.survey = {.is_alike = given->is_alike, .is_literal = given->is_literal}};
  shardeal_status status = import_agree(job, keep_strings(job, given->strings, error), error);
  return status ? status : column_passes_survey(passes, job, error);
}

static shardeal_status read_samples(void *state, int64_t number, import_chunk *chunk, double *done,
                                    shardeal_error *error) {
  shardeal_status status = step(((column_passes *)state)->context, NULL, error);
  return status < 0 ? status : column_passes_read(state, number, chunk, done, error);
}

static void close_samples(void *state) {
  column_passes_close(state);
}

SHP_FUNCTION(write_samples) {
  static const importer samples = {"samples", .state_size = sizeof(column_passes),
                                   .open = open_samples, .read = read_samples,
                                   .close = close_samples};
  python_request given = {0};
  import_request *request = shp_request_start(&given.base);
  request->is_by_rank = true;
  MPI_Comm comm;
  if (!shp_parse(call, "O&O&yOO!zzzdippO&", shp_to_comm, &comm, shp_to_options, &request->options,
                 &request->output, &given.step, &PyTuple_Type, &given.strings, &request->cast,
                 &request->roles, &request->given_units, &request->cutoff, &request->gzip,
                 &given.is_alike, &given.is_literal, shp_to_settings, &request->settings))
    return NULL;
  import_result result;
  shp_enter(call, NULL);
  shardeal_status status = import_pack(comm, request, &samples, &result, &call->error);
  shardeal_schema_destroy(result.schema);
  return shp_request_end(&given.base, call, status);
}

/* Collective. The schema of the ranks' tables. */
SHP_FUNCTION(infer_schema) {
  import_request request = {0};
  int is_literal;
  MPI_Comm comm;
  const char *bytes;
  Py_ssize_t size;
  if (!shp_parse(call, "O&O&y#pO&", shp_to_comm, &comm, shp_to_options, &request.options, &bytes,
                 &size, &is_literal, shp_to_settings, &request.settings))
    return NULL;
  column_passes passes = {.fields.survey = {.is_alike = true, .is_literal = is_literal}};
  import_job job;
  shp_enter(call, NULL);
  shardeal_status status = import_job_start(&job, comm, &request, &call->error);
  if (!status) status = import_buffer_append(&passes.bytes, bytes, (size_t)size, &call->error);
  if (!status) status = column_passes_look(&passes, &call->error);
  status = column_fields_settle(&passes.fields, &job, status, &call->error);
  PyObject *schema = shp_leave(call, status) ? shp_describe_schema(job.schema) : NULL;
  column_passes_close(&passes);
  import_job_free(&job);
  PyMem_Free(request.settings.items);
  return schema;
}

/* As the arguments of `samples`, with each field's values in one run. */
static PyObject *copy_samples(const shardeal_schema *schema, const shardeal_samples *samples) {
  PyObject *rows = PyList_New(0), *fields = PyList_New(0);
  for (int l = 0; rows && l < shardeal_schema_level_count(schema); l++)
    shp_append(&rows, shp_array(SHARDEAL_INT64, 1, &samples->count, samples->rows[l], NULL));
  for (int f = 0; rows && fields && f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    int64_t size = import_rows_of(samples, field) * field->row_elements;
    shp_append(&fields, shp_array(field->type, 1, &size, samples->fields[f], NULL));
  }
  return Py_BuildValue("NN", rows, fields);
}

SHP_FUNCTION(fit_table) {
  shardeal_schema *schema;
  const char *bytes;
  Py_ssize_t size;
  int may_round;
  if (!shp_parse(call, "O&y#p", shp_to_schema, &schema, &bytes, &size, &may_round)) return NULL;
  column_fields fields = {.survey.is_alike = true, .may_round = may_round};
  column_table table;
  import_buffer room = {0};
  import_chunk chunk;
  shardeal_samples samples = {0};
  shardeal_error error;
  shardeal_status status = import_chunk_create(&chunk, schema, &error);
  if (!status) status = column_fields_take(&fields, schema, &error);
  if (!status) status = column_table_decode(&table, bytes, (size_t)size, &room, &error);
  if (!status) status = column_fit(&fields, &table, &chunk, &error);
  if (!status) status = import_chunk_samples(&chunk, &samples, &error);
  PyObject *result =
      shp_check(status, &error) && samples.fields ? copy_samples(schema, &samples) : NULL;
  import_chunk_free(&chunk);
  import_buffer_free(&room);
  column_fields_free(&fields);
  return result;
}
