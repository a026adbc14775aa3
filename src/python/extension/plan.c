#include "extension.h"

static shardeal_status close_plan(void *plan, shardeal_error *Py_UNUSED(error)) {
  shardeal_plan_close(plan);
  return SHARDEAL_OK;
}

static const shp_kind PLAN = {"plan", close_plan};

static PyObject *open_plan(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_options *options;
  int ranks;
  shardeal_plan *plan;
  shp_call call;
  if (!shp_begin(&call, args, "O&i", shp_to_options, &options, &ranks)) return NULL;
  shardeal_status status = shardeal_plan_open(call.object, options, ranks, &plan, &call.error);
  return shp_leave(&call, status) ? shp_wrap(&PLAN, plan) : NULL;
}

static PyObject *next(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_call call;
  if (!shp_begin(&call, args, "")) return NULL;
  shardeal_status status = shardeal_plan_next(call.object, &call.error);
  return shp_leave(&call, status) ? PyBool_FromLong(status == SHARDEAL_OK) : NULL;
}

static PyObject *seek(PyObject *Py_UNUSED(module), PyObject *args) {
  long long epoch, step;
  shp_call call;
  if (!shp_begin(&call, args, "LL", &epoch, &step)) return NULL;
  return shp_none_if(shp_leave(&call, shardeal_plan_seek(call.object, epoch, step, &call.error)));
}

static PyObject *get_share(PyObject *Py_UNUSED(module), PyObject *args) {
  int rank;
  const shardeal_share *share;
  shp_call call;
  if (!shp_begin(&call, args, "i", &rank)) return NULL;
  if (!shp_leave(&call, shardeal_plan_share(call.object, rank, &share, &call.error))) return NULL;
  int64_t size = share->samples + share->filler;
  return Py_BuildValue("LLLOLNLdd", (long long)share->epoch, (long long)share->step,
                       (long long)share->run_step, share->ends_epoch ? Py_True : Py_False,
                       (long long)share->step_samples,
                       shp_array(SHARDEAL_INT64, 1, &size, share->ids, NULL),
                       (long long)share->filler, share->weight, share->cost);
}

static PyObject *steps_in_epoch(PyObject *Py_UNUSED(module), PyObject *args) {
  long long epoch;
  int64_t steps;
  shp_call call;
  if (!shp_begin(&call, args, "L", &epoch)) return NULL;
  shardeal_status status = shardeal_plan_steps_in_epoch(call.object, epoch, &steps, &call.error);
  return shp_leave(&call, status) ? PyLong_FromLongLong(steps) : NULL;
}

/* `size` is that of the whole data set. */
static PyObject *row_counts(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *level;
  long long size;
  const int32_t *counts;
  shp_call call;
  if (!shp_begin(&call, args, "sL", &level, &size)) return NULL;
  shardeal_status status = shardeal_plan_row_counts(call.object, level, &counts, &call.error);
  return shp_leave(&call, status) ? shp_array(SHARDEAL_INT32, 1, &(int64_t){size}, counts, NULL)
                                  : NULL;
}

static PyObject *get_facts(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  return Py_BuildValue("KLN", (unsigned long long)shardeal_plan_seed(handle->object),
                       (long long)shardeal_plan_oversized(handle->object),
                       shp_describe_schema(shardeal_plan_schema(handle->object)));
}

static PyObject *budget(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  const char *level;
  if (!PyArg_ParseTuple(args, "O&s", shp_free_handle, &handle, &level)) return NULL;
  return PyLong_FromLongLong(shardeal_plan_budget(handle->object, level));
}

static PyObject *memory(PyObject *Py_UNUSED(module), PyObject *args) {
  shp_handle *handle;
  int ranks_per_host;
  if (!PyArg_ParseTuple(args, "O&i", shp_free_handle, &handle, &ranks_per_host)) return NULL;
  int64_t rank_bytes, host_bytes;
  shardeal_plan_memory(handle->object, ranks_per_host, &rank_bytes, &host_bytes);
  return Py_BuildValue("LL", (long long)rank_bytes, (long long)host_bytes);
}

PyMethodDef shp_plan_functions[] = {
    {"plan_open", open_plan, METH_VARARGS, NULL},
    {"plan_next", next, METH_VARARGS, NULL},
    {"plan_seek", seek, METH_VARARGS, NULL},
    {"plan_share", get_share, METH_VARARGS, NULL},
    {"plan_steps_in_epoch", steps_in_epoch, METH_VARARGS, NULL},
    {"plan_row_counts", row_counts, METH_VARARGS, NULL},
    {"plan_facts", get_facts, METH_O, NULL},
    {"plan_budget", budget, METH_VARARGS, NULL},
    {"plan_memory", memory, METH_VARARGS, NULL},
    {0},
};
