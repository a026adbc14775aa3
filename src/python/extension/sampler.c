/* Samplers and streams. Every call that takes the sampler's lock gives up the GIL, because the
 * sampler's thread may need it for a callback while it holds that lock. The others keep it, so that
 * a thread which only looks can't disturb the one that trains. */
#include "extension.h"

#define SIGNAL_CHECK_SECONDS 0.05

static shardeal_status close_sampler(void *sampler, shardeal_error *error) {
  return shardeal_sampler_close(sampler, error);
}

static const shp_kind SAMPLER = {"sampler", close_sampler};

/* Closes those handles of a list that are open samplers, and not in use. */
static PyObject *close_together(PyObject *Py_UNUSED(module), PyObject *list) {
  Py_ssize_t size = PyList_Size(list);
  if (size < 0) return NULL;
  shardeal_sampler **samplers = PyMem_Calloc((size_t)size + 1, sizeof(shardeal_sampler *));
  if (!samplers) return PyErr_NoMemory();
  int count = 0;
  for (Py_ssize_t i = 0; i < size; i++) {
    shp_handle *handle;
    if (!shp_free_handle(PyList_GetItem(list, i), &handle)) {
      PyErr_Clear();
    } else if (handle->kind == &SAMPLER) {
      samplers[count++] = handle->object;
      handle->object = NULL;
    }
  }
  shp_call call;
  shp_enter(&call, NULL);
  bool closed = shp_leave(&call, shardeal_sampler_close_together(samplers, count, &call.error));
  PyMem_Free(samplers);
  return shp_none_if(closed);
}

static PyObject *open_sampler(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_options *options;
  shardeal_sampler *sampler;
  shp_call call;
  if (!shp_begin(&call, args, "O&", shp_to_options, &options)) return NULL;
  shardeal_status status = shardeal_sampler_open(call.object, options, &sampler, &call.error);
  return shp_leave(&call, status) ? shp_wrap(&SAMPLER, sampler) : NULL;
}

/* Gives the status, or None after a short wait, so that Python handles its signals and calls again.
 * The batch goes into a list of the caller's, since an interrupt may take the place of a result. */
static PyObject *next(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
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

static PyObject *give_back(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_batch *batch;
  shp_call call;
  if (!shp_begin(&call, args, "O&", shp_to_batch, &batch)) return NULL;
  shardeal_sampler_give_back(call.object, shardeal_batch_retain(batch));
  return shp_none_if(shp_leave(&call, SHARDEAL_OK));
}

static PyObject *poll_sampler(PyObject *Py_UNUSED(module), PyObject *args) {
  double seconds;
  shp_call call;
  if (!shp_begin(&call, args, "d", &seconds)) return NULL;
  bool ready = shardeal_sampler_poll(call.object, seconds);
  shp_leave(&call, SHARDEAL_OK);
  return PyBool_FromLong(ready);
}

static PyObject *request_stop(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_open_handle(capsule, &handle)) return NULL;
  shardeal_sampler_request_stop(handle->object);
  Py_RETURN_NONE;
}

static PyObject *get_spec(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_open_handle(capsule, &handle)) return NULL;
  return shp_describe_spec(shardeal_sampler_spec(handle->object));
}

static PyObject *get_place(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  const shardeal_sampler *sampler = handle->object;
  long long epoch = shardeal_sampler_epoch(sampler), step = shardeal_sampler_step(sampler),
            run_step = shardeal_sampler_run_step(sampler);
  unsigned long long seed = shardeal_sampler_seed(sampler);
  return Py_BuildValue("LLLK", epoch, step, run_step, seed);
}

static PyObject *steps_in_epoch(PyObject *Py_UNUSED(module), PyObject *args) {
  long long epoch;
  int64_t steps;
  shp_call call;
  if (!shp_begin(&call, args, "L", &epoch)) return NULL;
  shardeal_status status = shardeal_sampler_steps_in_epoch(call.object, epoch, &steps, &call.error);
  return shp_leave(&call, status) ? PyLong_FromLongLong(steps) : NULL;
}

static PyObject *seek(PyObject *Py_UNUSED(module), PyObject *args) {
  long long epoch, step;
  shp_call call;
  if (!shp_begin(&call, args, "LL", &epoch, &step)) return NULL;
  return shp_none_if(
      shp_leave(&call, shardeal_sampler_seek(call.object, epoch, step, &call.error)));
}

static PyObject *batch_at(PyObject *Py_UNUSED(module), PyObject *args) {
  long long epoch, step;
  shardeal_batch *batch;
  shp_call call;
  if (!shp_begin(&call, args, "LL", &epoch, &step)) return NULL;
  shardeal_status status = shardeal_sampler_batch_at(call.object, epoch, step, &batch, &call.error);
  return shp_leave(&call, status) ? shp_wrap_batch(batch) : NULL;
}

static PyObject *fetch(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_values ids;
  shardeal_batch *batch;
  shp_call call;
  if (!shp_begin(&call, args, "O&", shp_to_values, &ids)) return NULL;
  shardeal_status status =
      shardeal_sampler_fetch(call.object, ids.data, ids.count, &batch, &call.error);
  return shp_leave(&call, status) ? shp_wrap_batch(batch) : NULL;
}

static PyObject *remap_table(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *field;
  const int64_t *values;
  int64_t count;
  shp_call call;
  if (!shp_begin(&call, args, "s", &field)) return NULL;
  shardeal_status status =
      shardeal_sampler_remap_table(call.object, field, &values, &count, &call.error);
  return shp_leave(&call, status) ? shp_array(SHARDEAL_INT64, 1, &count, values, NULL) : NULL;
}

static PyObject *statistic(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  int number;
  if (!PyArg_ParseTuple(args, "O&i", shp_free_handle, &handle, &number)) return NULL;
  return PyFloat_FromDouble(shardeal_sampler_statistic(handle->object, (shardeal_statistic)number));
}

static PyObject *get_state(PyObject *Py_UNUSED(module), PyObject *args) {
  char bytes[SHARDEAL_MAX_STATE_SIZE];
  size_t size;
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  shardeal_status status = shardeal_sampler_get_state(call.object, bytes, &size, &call.error);
  return shp_leave(&call, status) ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : NULL;
}

static PyObject *set_state(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *bytes;
  Py_ssize_t size;
  shp_call call;
  if (!shp_begin(&call, args, "y#", &bytes, &size)) return NULL;
  shardeal_status status =
      shardeal_sampler_set_state(call.object, bytes, (size_t)size, &call.error);
  return shp_none_if(shp_leave(&call, status));
}

static PyObject *with_path(PyObject *args, shardeal_status (*act)(shardeal_sampler *, const char *,
                                                                  shardeal_error *)) {
  const char *path;
  shp_call call;
  if (!shp_begin(&call, args, "y", &path)) return NULL;
  return shp_none_if(shp_leave(&call, act(call.object, path, &call.error)));
}

static PyObject *save_state(PyObject *Py_UNUSED(module), PyObject *args) {
  return with_path(args, shardeal_sampler_save_state);
}

static PyObject *load_state(PyObject *Py_UNUSED(module), PyObject *args) {
  return with_path(args, shardeal_sampler_load_state);
}

static PyObject *open_stream(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  shardeal_schema *schema;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&O&O&", shp_to_comm, &comm, shp_to_schema, &schema, shp_to_options,
                        &options))
    return NULL;
  shardeal_sampler *stream;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status status = shardeal_stream_open(comm, schema, options, &stream, &call.error);
  return shp_leave(&call, status) ? shp_wrap(&SAMPLER, stream) : NULL;
}

/* It empties the list that the samples came from, so that no interrupt gets them pushed twice. */
static PyObject *push(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_samples *samples;
  PyObject *list;
  shp_call call;
  if (!shp_begin(&call, args, "O&O!", shp_to_samples, &samples, &PyList_Type, &list)) return NULL;
  return shp_none_if(shp_leave(&call, shardeal_stream_push(call.object, samples, &call.error)) &&
                     !PyList_SetSlice(list, 0, PY_SSIZE_T_MAX, NULL));
}

static PyObject *finish(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  shardeal_stream_finish(call.object);
  return shp_none_if(shp_leave(&call, SHARDEAL_OK));
}

static PyObject *wanted(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  int64_t count = shardeal_stream_wanted(call.object);
  shp_leave(&call, SHARDEAL_OK);
  return PyLong_FromLongLong(count);
}

static PyObject *get_notes(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  PyObject *notes = PyList_New(0);
  for (int number = 0; notes && shardeal_stream_note(handle->object, number); number++)
    shp_append(&notes, PyBytes_FromString(shardeal_stream_note(handle->object, number)));
  return notes;
}

PyMethodDef shp_sampler_functions[] = {
    {"sampler_open", open_sampler, METH_VARARGS, NULL},
    {"sampler_close_together", close_together, METH_O, NULL},
    {"sampler_next", (PyCFunction)(void (*)(void))next, METH_FASTCALL, NULL},
    {"sampler_give_back", give_back, METH_VARARGS, NULL},
    {"sampler_poll", poll_sampler, METH_VARARGS, NULL},
    {"sampler_request_stop", request_stop, METH_O, NULL},
    {"sampler_spec", get_spec, METH_O, NULL},
    {"sampler_place", get_place, METH_O, NULL},
    {"sampler_steps_in_epoch", steps_in_epoch, METH_VARARGS, NULL},
    {"sampler_seek", seek, METH_VARARGS, NULL},
    {"sampler_batch_at", batch_at, METH_VARARGS, NULL},
    {"sampler_fetch", fetch, METH_VARARGS, NULL},
    {"sampler_remap_table", remap_table, METH_VARARGS, NULL},
    {"sampler_statistic", statistic, METH_VARARGS, NULL},
    {"sampler_get_state", get_state, METH_VARARGS, NULL},
    {"sampler_set_state", set_state, METH_VARARGS, NULL},
    {"sampler_save_state", save_state, METH_VARARGS, NULL},
    {"sampler_load_state", load_state, METH_VARARGS, NULL},
    {"stream_open", open_stream, METH_VARARGS, NULL},
    {"stream_push", push, METH_VARARGS, NULL},
    {"stream_finish", finish, METH_VARARGS, NULL},
    {"stream_notes", get_notes, METH_O, NULL},
    {"stream_wanted", wanted, METH_VARARGS, NULL},
    {0},
};
