#include "request.h"

/* Ends a call that has made a data set, and likewise one that has made several. */
static PyObject *leave_with(shp_call *call, shardeal_status status, shardeal_dataset *dataset) {
  return shp_leave(call, status) ? shp_wrap(SHP_DATASET, dataset) : NULL;
}

static PyObject *leave_with_all(shp_call *call, shardeal_status status,
                                shardeal_dataset *const *made, int count) {
  PyObject *list = shp_leave(call, status) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < count; i++) shp_append(&list, shp_wrap(SHP_DATASET, made[i]));
  return list;
}

/* Gives the data set, and the notes of packing it. */
SHP_FUNCTION(dataset_open) {
  MPI_Comm comm;
  PyObject *names, *command;
  shp_request given = {0};
  import_request *request = shp_request_start(&given);
  int keeps_text;
  if (!shp_parse(call, "O&OO&zOO&p", shp_to_comm, &comm, &names, shp_to_options, &request->options,
                 &request->format, &command, shp_to_settings, &request->settings, &keeps_text))
    return NULL;
  request->keeps_text = keeps_text;
  request->inputs = (import_list){shp_list(call, names, shp_text), (int)PyTuple_Size(names)};
  request->python = shp_list(call, command, shp_text);
  shardeal_dataset *dataset = NULL;
  shardeal_status status = SHARDEAL_OK;
  shp_enter(call, NULL);
  if (request->inputs.items && request->python)
    status = shp_request_open(comm, request, &dataset, &call->error);
  PyObject *notes = shp_request_end(&given, call, status);
  if (notes) return Py_BuildValue("NN", shp_wrap(SHP_DATASET, dataset), notes);
  shardeal_dataset_close(dataset);
  return NULL;
}

SHP_FUNCTION(dataset_from_arrays) {
  MPI_Comm comm;
  shardeal_schema *schema;
  shardeal_samples *samples;
  shardeal_options *options;
  if (!shp_begin(call, "O&O&O&O&", shp_to_comm, &comm, shp_to_schema, &schema, shp_to_samples,
                 &samples, shp_to_options, &options))
    return NULL;
  shardeal_dataset *dataset;
  shardeal_status status =
      shardeal_dataset_from_arrays(comm, schema, samples, options, &dataset, &call->error);
  return leave_with(call, status, dataset);
}

static const void *dataset_of(PyObject *capsule) {
  shp_handle *handle;
  return shp_open_handle(capsule, &handle) ? handle->object : NULL;
}

SHP_FUNCTION(dataset_concat) {
  PyObject *capsules, *names, *given;
  shardeal_options *options = NULL;
  if (!shp_parse(call, "OOO", &capsules, &names, &given) ||
      (given != Py_None && !shp_to_options(given, &options)))
    return NULL;
  shardeal_dataset **parts = shp_list(call, capsules, dataset_of), *made;
  const char **texts = shp_list(call, names, shp_text);
  if (PyErr_Occurred() || !shp_free_handle(PyTuple_GetItem(capsules, 0), &call->handle))
    return NULL;
  int count = (int)PyTuple_Size(capsules);
  shp_enter(call, call->handle);
  shardeal_status status =
      shardeal_dataset_concat(parts, texts, count, options, &made, &call->error);
  return leave_with(call, status, made);
}

SHP_FUNCTION(dataset_load) {
  if (!shp_begin(call, "@")) return NULL;
  return shp_none(call, shardeal_dataset_load(call->object, &call->error));
}

SHP_FUNCTION(dataset_facts) {
  if (!shp_parse(call, "@")) return NULL;
  return Py_BuildValue("LLKdy", (long long)shardeal_dataset_size(call->object),
                       (long long)shardeal_dataset_total_bytes(call->object),
                       (unsigned long long)shardeal_dataset_fingerprint(call->object),
                       shardeal_dataset_cutoff(call->object),
                       shardeal_dataset_emptied_by(call->object));
}

SHP_FUNCTION(dataset_schema) {
  if (!shp_parse(call, "@")) return NULL;
  return shp_describe_schema(shardeal_dataset_schema(call->object));
}

SHP_FUNCTION(dataset_notes) {
  if (!shp_parse(call, "@")) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_dataset_note(call->object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_dataset_note(call->object, number)));
  return notes;
}

SHP_FUNCTION(dataset_total_rows) {
  const char *level;
  if (!shp_parse(call, "@s", &level)) return NULL;
  return PyLong_FromLongLong(shardeal_dataset_total_rows(call->object, level));
}

SHP_FUNCTION(dataset_ids) {
  shp_values ids;
  if (!shp_parse(call, "@O&", shp_to_values, &ids)) return NULL;
  return shp_none(call, shardeal_dataset_ids(call->object, 0, ids.count, ids.data, &call->error));
}

SHP_FUNCTION(dataset_places_to_ids) {
  shp_values places;
  if (!shp_parse(call, "@O&", shp_to_values, &places)) return NULL;
  int64_t *values = places.data;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < places.count; i++)
    status = shardeal_dataset_ids(call->object, values[i], 1, &values[i], &call->error);
  return shp_none(call, status);
}

/* A copy, because an array may outlive the data set. */
SHP_FUNCTION(dataset_row_counts) {
  const char *level;
  const int32_t *counts;
  if (!shp_begin(call, "@s", &level)) return NULL;
  if (!shp_leave(call, shardeal_dataset_row_counts(call->object, level, &counts, &call->error)))
    return NULL;
  int64_t size = shardeal_dataset_total_rows(call->object, "sample");
  return shp_array(SHARDEAL_INT32, 1, &size, counts, NULL);
}

SHP_FUNCTION(dataset_select) {
  PyObject *names, *new_names;
  if (!shp_parse(call, "@OO", &names, &new_names)) return NULL;
  const char **old = shp_list(call, names, shp_text), **new = shp_list(call, new_names, shp_text);
  if (PyErr_Occurred()) return NULL;
  int count = (int)PyTuple_Size(names);
  shardeal_dataset *view, *whole = shp_enter(call, call->handle);
  shardeal_status status = shardeal_dataset_select(whole, old, new, count, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_in_units) {
  const char *units;
  shardeal_dataset *view;
  if (!shp_begin(call, "@z", &units)) return NULL;
  shardeal_status status = shardeal_dataset_in_units(call->object, units, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_allow_overlap) {
  shardeal_dataset *view;
  if (!shp_begin(call, "@")) return NULL;
  shardeal_status status = shardeal_dataset_allow_overlap(call->object, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_slice) {
  long long first, count, stride;
  shardeal_dataset *view;
  if (!shp_begin(call, "@LLL", &first, &count, &stride)) return NULL;
  shardeal_status status =
      shardeal_dataset_slice(call->object, first, count, stride, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_split) {
  shp_values weights;
  unsigned long long seed;
  const char *by, *stratify;
  int is_stable;
  if (!shp_parse(call, "@O&Kzzp", shp_to_values, &weights, &seed, &by, &stratify, &is_stable))
    return NULL;
  int count = (int)weights.count;
  shardeal_dataset **parts = shp_allocate(call, count, sizeof(shardeal_dataset *));
  if (!parts) return NULL;
  shardeal_dataset *dataset = shp_enter(call, call->handle);
  shardeal_status status;
  if (is_stable)
    status =
        shardeal_dataset_split_stable(dataset, by, weights.data, count, seed, parts, &call->error);
  else if (by)
    status = shardeal_dataset_split_by(dataset, by, weights.data, count, seed, parts, &call->error);
  else if (stratify)
    status = shardeal_dataset_split_stratified(dataset, stratify, weights.data, count, seed, parts,
                                               &call->error);
  else
    status = shardeal_dataset_split(dataset, weights.data, count, seed, parts, &call->error);
  return leave_with_all(call, status, parts, count);
}

SHP_FUNCTION(dataset_folds) {
  int count, is_stable;
  unsigned long long seed;
  const char *by, *stratify;
  if (!shp_parse(call, "@iKzzp", &count, &seed, &by, &stratify, &is_stable)) return NULL;
  shardeal_dataset **pairs =
      shp_allocate(call, count > 0 ? count : 0, 2 * sizeof(shardeal_dataset *));
  if (!pairs) return NULL;
  shardeal_status status = shardeal_dataset_folds(
      shp_enter(call, call->handle), count, &(shardeal_folding){seed, by, stratify, is_stable},
      pairs, &call->error);
  return leave_with_all(call, status, pairs, status ? 0 : 2 * count);
}

SHP_FUNCTION(dataset_by_file) {
  if (!shp_parse(call, "@")) return NULL;
  int count = shardeal_dataset_file_count(call->object);
  shardeal_dataset **parts = shp_allocate(call, count, sizeof(shardeal_dataset *));
  if (!parts) return NULL;
  return leave_with_all(
      call, shardeal_dataset_by_file(shp_enter(call, call->handle), parts, &call->error), parts,
      count);
}

SHP_FUNCTION(dataset_assign) {
  const char *field;
  shp_values values, shape;
  shardeal_dataset *view;
  if (!shp_begin(call, "@sO&O&", &field, shp_to_values, &values, shp_to_values, &shape))
    return NULL;
  shardeal_status status =
      shardeal_dataset_assign(call->object, field, values.type, (int)shape.count, shape.data,
                              values.data, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_subset) {
  shp_values ids;
  shardeal_dataset *view;
  if (!shp_begin(call, "@O&", shp_to_values, &ids)) return NULL;
  shardeal_status status =
      shardeal_dataset_subset(call->object, ids.data, ids.count, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_where) {
  const char *field;
  shardeal_dataset *view;
  if (!shp_begin(call, "@s", &field)) return NULL;
  shardeal_status status = shardeal_dataset_where(call->object, field, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_where_among) {
  const char *field, **texts;
  PyObject *names;
  shp_values numbers;
  if (!shp_parse(call, "@sOO&", &field, &names, shp_to_values, &numbers) ||
      !(texts = shp_list(call, names, shp_text)))
    return NULL;
  shardeal_choice among = {texts, PyTuple_Size(names), numbers.data, numbers.count, numbers.type};
  shardeal_dataset *view, *whole = shp_enter(call, call->handle);
  shardeal_status status = shardeal_dataset_where_among(whole, field, &among, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_with_elements) {
  const char *how, **texts;
  PyObject *names;
  if (!shp_parse(call, "@Os", &names, &how) || !(texts = shp_list(call, names, shp_text)))
    return NULL;
  int count = (int)PyTuple_Size(names);
  shardeal_dataset *view, *whole = shp_enter(call, call->handle);
  shardeal_status status =
      shardeal_dataset_with_elements(whole, texts, count, how, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_unique) {
  const char **texts;
  PyObject *names;
  if (!shp_parse(call, "@O", &names) || !(texts = shp_list(call, names, shp_text))) return NULL;
  int count = (int)PyTuple_Size(names);
  shardeal_dataset *view, *whole = shp_enter(call, call->handle);
  shardeal_status status = shardeal_dataset_unique(whole, texts, count, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(dataset_windows) {
  shardeal_options *options;
  shardeal_dataset *view;
  if (!shp_begin(call, "@O&", shp_to_options, &options)) return NULL;
  shardeal_status status =
      shardeal_dataset_windows_with(call->object, options, &view, &call->error);
  return leave_with(call, status, view);
}

SHP_FUNCTION(add_plugins) {
  const char *folder;
  if (!shp_begin(call, "y", &folder)) return NULL;
  return shp_none(call, shardeal_foreign_add_plugins(folder, &call->error));
}
