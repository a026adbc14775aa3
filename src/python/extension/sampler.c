/* Samplers and streams. Every call that takes the sampler's lock gives up the GIL, because the
 * sampler's thread may need it for a callback while it holds that lock. The others keep it, so that
 * a thread which only looks can't disturb the one that trains. */
#include "extension.h"

#define SIGNAL_CHECK_SECONDS 0.05

/* Closes those handles of a list that are open samplers, and not in use. */
SHP_FUNCTION(sampler_close_together) {
  PyObject *list;
  if (!shp_parse(call, "O!", &PyList_Type, &list)) return NULL;
  shardeal_sampler **samplers = shp_allocate(call, PyList_Size(list), sizeof(shardeal_sampler *));
  if (!samplers) return NULL;
  int count = 0;
  for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
    shp_handle *handle;
    if (!shp_free_handle(PyList_GetItem(list, i), &handle)) {
      PyErr_Clear();
    } else if (handle->kind == SHP_SAMPLER) {
      samplers[count++] = handle->object;
      handle->object = NULL;
    }
  }
  shp_enter(call, NULL);
  return shp_none(call, shardeal_sampler_close_together(samplers, count, &call->error));
}

SHP_FUNCTION(sampler_open) {
  shardeal_options *options;
  shardeal_sampler *sampler;
  if (!shp_begin(call, "@O&", shp_to_options, &options)) return NULL;
  shardeal_status status = shardeal_sampler_open(call->object, options, &sampler, &call->error);
  return shp_leave(call, status) ? shp_wrap(SHP_SAMPLER, sampler) : NULL;
}

/* Gives the status, or None after a short wait, so that Python handles its signals and calls again.
 * The batch goes into a list of the caller's, since an interrupt may take the place of a result. */
static PyObject *sampler_next(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "a sampler and a list are needed");
  shp_handle *handle;
  if (!shp_free_handle(args[0], &handle)) return NULL;
  shardeal_batch *batch = NULL;
  shp_call call;
  shardeal_sampler *sampler = shp_enter(&call, handle);
  bool ready = shardeal_sampler_poll(sampler, SIGNAL_CHECK_SECONDS);
  shardeal_status status =
      ready ? shardeal_sampler_next(sampler, &batch, &call.error) : SHARDEAL_OK;
  if (!shp_leave(&call, status)) return NULL;
  if (!batch) return ready ? PyLong_FromLong(status) : Py_NewRef(Py_None);
  PyObject *taken = Py_NewRef(args[1]);
  shp_append(&taken, shp_wrap_batch(shardeal_batch_retain(batch)));
  if (!taken) {
    shardeal_sampler_give_back(sampler, batch);
    return NULL;
  }
  Py_DECREF(taken);
  shardeal_batch_release(batch);
  return PyLong_FromLong(status);
}
SHP_EXPORT(sampler_next, METH_FASTCALL)

SHP_FUNCTION(sampler_give_back) {
  shardeal_batch *batch;
  if (!shp_begin(call, "@O&", shp_to_batch, &batch)) return NULL;
  shardeal_sampler_give_back(call->object, shardeal_batch_retain(batch));
  return shp_none(call, SHARDEAL_OK);
}

SHP_FUNCTION(sampler_poll) {
  double seconds;
  if (!shp_begin(call, "@d", &seconds)) return NULL;
  bool ready = shardeal_sampler_poll(call->object, seconds);
  shp_leave(call, SHARDEAL_OK);
  return PyBool_FromLong(ready);
}

SHP_FUNCTION(sampler_request_stop) {
  shp_handle *handle;
  if (!shp_parse(call, "O&", shp_open_handle, &handle)) return NULL;
  shardeal_sampler_request_stop(handle->object);
  Py_RETURN_NONE;
}

SHP_FUNCTION(sampler_spec) {
  shp_handle *handle;
  if (!shp_parse(call, "O&", shp_open_handle, &handle)) return NULL;
  return shp_describe_spec(shardeal_sampler_spec(handle->object));
}

SHP_FUNCTION(sampler_place) {
  if (!shp_parse(call, "@")) return NULL;
  const shardeal_sampler *sampler = call->object;
  long long epoch = shardeal_sampler_epoch(sampler), step = shardeal_sampler_step(sampler),
            run_step = shardeal_sampler_run_step(sampler);
  unsigned long long seed = shardeal_sampler_seed(sampler);
  return Py_BuildValue("LLLK", epoch, step, run_step, seed);
}

SHP_FUNCTION(sampler_steps_in_epoch) {
  long long epoch;
  int64_t steps;
  if (!shp_begin(call, "@L", &epoch)) return NULL;
  shardeal_status status =
      shardeal_sampler_steps_in_epoch(call->object, epoch, &steps, &call->error);
  return shp_leave(call, status) ? PyLong_FromLongLong(steps) : NULL;
}

SHP_FUNCTION(sampler_seek) {
  long long epoch, step;
  if (!shp_begin(call, "@LL", &epoch, &step)) return NULL;
  return shp_none(call, shardeal_sampler_seek(call->object, epoch, step, &call->error));
}

SHP_FUNCTION(sampler_batch_at) {
  long long epoch, step;
  shardeal_batch *batch;
  if (!shp_begin(call, "@LL", &epoch, &step)) return NULL;
  shardeal_status status =
      shardeal_sampler_batch_at(call->object, epoch, step, &batch, &call->error);
  return shp_leave(call, status) ? shp_wrap_batch(batch) : NULL;
}

SHP_FUNCTION(sampler_fetch) {
  shp_values ids;
  shardeal_batch *batch;
  if (!shp_begin(call, "@O&", shp_to_values, &ids)) return NULL;
  shardeal_status status =
      shardeal_sampler_fetch(call->object, ids.data, ids.count, &batch, &call->error);
  return shp_leave(call, status) ? shp_wrap_batch(batch) : NULL;
}

SHP_FUNCTION(sampler_remap_table) {
  const char *field;
  const int64_t *values;
  int64_t count;
  if (!shp_begin(call, "@s", &field)) return NULL;
  shardeal_status status =
      shardeal_sampler_remap_table(call->object, field, &values, &count, &call->error);
  return shp_leave(call, status) ? shp_array(SHARDEAL_INT64, 1, &count, values, NULL) : NULL;
}

SHP_FUNCTION(sampler_statistic) {
  int number;
  if (!shp_parse(call, "@i", &number)) return NULL;
  return PyFloat_FromDouble(shardeal_sampler_statistic(call->object, (shardeal_statistic)number));
}

SHP_FUNCTION(sampler_get_state) {
  char bytes[SHARDEAL_MAX_STATE_SIZE];
  size_t size;
  if (!shp_begin(call, "@")) return NULL;
  shardeal_status status = shardeal_sampler_get_state(call->object, bytes, &size, &call->error);
  return shp_leave(call, status) ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : NULL;
}

SHP_FUNCTION(sampler_set_state) {
  const char *bytes;
  Py_ssize_t size;
  if (!shp_begin(call, "@y#", &bytes, &size)) return NULL;
  return shp_none(call,
                  shardeal_sampler_set_state(call->object, bytes, (size_t)size, &call->error));
}

SHP_FUNCTION(sampler_save_state) {
  const char *path;
  if (!shp_begin(call, "@y", &path)) return NULL;
  return shp_none(call, shardeal_sampler_save_state(call->object, path, &call->error));
}

SHP_FUNCTION(sampler_load_state) {
  const char *path;
  if (!shp_begin(call, "@y", &path)) return NULL;
  return shp_none(call, shardeal_sampler_load_state(call->object, path, &call->error));
}

SHP_FUNCTION(stream_open) {
  MPI_Comm comm;
  shardeal_schema *schema;
  shardeal_options *options;
  if (!shp_begin(call, "O&O&O&", shp_to_comm, &comm, shp_to_schema, &schema, shp_to_options,
                 &options))
    return NULL;
  shardeal_sampler *stream;
  shardeal_status status = shardeal_stream_open(comm, schema, options, &stream, &call->error);
  return shp_leave(call, status) ? shp_wrap(SHP_SAMPLER, stream) : NULL;
}

/* It empties the list that the samples came from, so that no interrupt gets them pushed twice. */
SHP_FUNCTION(stream_push) {
  shardeal_samples *samples;
  PyObject *list;
  if (!shp_begin(call, "@O&O!", shp_to_samples, &samples, &PyList_Type, &list)) return NULL;
  if (!shp_leave(call, shardeal_stream_push(call->object, samples, &call->error))) return NULL;
  return PyList_SetSlice(list, 0, PY_SSIZE_T_MAX, NULL) ? NULL : Py_NewRef(Py_None);
}

SHP_FUNCTION(stream_finish) {
  if (!shp_begin(call, "@")) return NULL;
  shardeal_stream_finish(call->object);
  return shp_none(call, SHARDEAL_OK);
}

SHP_FUNCTION(stream_wanted) {
  if (!shp_begin(call, "@")) return NULL;
  int64_t count = shardeal_stream_wanted(call->object);
  shp_leave(call, SHARDEAL_OK);
  return PyLong_FromLongLong(count);
}

SHP_FUNCTION(stream_notes) {
  if (!shp_parse(call, "@")) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_stream_note(call->object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_stream_note(call->object, number)));
  return notes;
}
