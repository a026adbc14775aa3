#include "extension.h"

#include <stddef.h>
#include <string.h>

#define HANDLE "shardeal.handle"

static const char *const NAMES[] = {"data set", "plan", "file of results", "sampler", "writer"};

static long calls_under_way; /* without the GIL, which guards this */

PyObject *shp_run(PyObject *(*function)(shp_call *call), PyObject *args) {
  shp_call call;
  memset(&call, 0, offsetof(shp_call, error));
  call.args = args;
  PyObject *result = function(&call);
  PyMem_Free(call.memory[0]);
  PyMem_Free(call.memory[1]);
  return result;
}

void *shp_allocate(shp_call *call, Py_ssize_t count, size_t size) {
  void *memory = call->memory[call->memory[0] != NULL] =
      PyMem_Calloc(count > 0 ? (size_t)count : 1, size);
  return memory ? memory : PyErr_NoMemory();
}

void *shp_list(shp_call *call, PyObject *tuple, const void *(*get)(PyObject *item)) {
  if (tuple == Py_None) return NULL;
  return call->memory[call->memory[0] != NULL] = shp_pointers(tuple, get);
}

bool shp_check(shardeal_status status, const shardeal_error *error) {
  if (status >= SHARDEAL_OK) return true;
  PyObject *errors = PyImport_ImportModule("shardeal._base.errors");
  if (errors) Py_XDECREF(PyObject_CallMethod(errors, "fail", "iy", status, error->message));
  Py_XDECREF(errors);
  return false;
}

void *shp_enter(shp_call *call, shp_handle *handle) {
  call->object = handle ? handle->object : NULL;
  if (handle) handle->busy = true;
  call->handle = handle;
  calls_under_way++;
  call->thread = PyEval_SaveThread();
  return call->object;
}

bool shp_parse(shp_call *call, const char *format, ...) {
  bool has_handle = *format == '@';
  PyObject *rest = PyTuple_GetSlice(call->args, has_handle, PY_SSIZE_T_MAX);
  va_list targets;
  va_start(targets, format);
  bool is_parsed = rest && PyArg_VaParse(rest, format + has_handle, targets);
  va_end(targets);
  Py_XDECREF(rest);
  if (!is_parsed || !has_handle) return is_parsed;
  PyObject *first = PyTuple_GetItem(call->args, 0);
  return first && shp_free_handle(first, &call->handle) && (call->object = call->handle->object);
}

bool shp_leave(shp_call *call, shardeal_status status) {
  if (call->thread) {
    PyEval_RestoreThread(call->thread);
    calls_under_way--;
  }
  if (call->handle) call->handle->busy = false;
  call->thread = NULL;
  return shp_check(status, &call->error);
}

PyObject *shp_none(shp_call *call, shardeal_status status) {
  return shp_leave(call, status) ? Py_NewRef(Py_None) : NULL;
}

static void free_handle(PyObject *capsule) {
  PyMem_Free(PyCapsule_GetPointer(capsule, HANDLE));
}

/* Without memory the object stays open: to close it might wait for the other ranks. */
PyObject *shp_wrap(shp_kind kind, void *object) {
  shp_handle *handle = PyMem_Malloc(sizeof *handle);
  if (!handle) return PyErr_NoMemory();
  *handle = (shp_handle){.kind = kind, .object = object};
  PyObject *capsule = PyCapsule_New(handle, HANDLE, free_handle);
  if (!capsule) PyMem_Free(handle);
  return capsule;
}

int shp_open_handle(PyObject *capsule, void *handle) {
  shp_handle *found = PyCapsule_GetPointer(capsule, HANDLE);
  *(shp_handle **)handle = found;
  if (!found || found->object) return found != NULL;
  if (found->disowned)
    PyErr_Format(PyExc_RuntimeError, "this %s can't be used in a forked child: %U",
                 NAMES[found->kind], found->disowned);
  else
    PyErr_Format(PyExc_ValueError, "the %s is closed", NAMES[found->kind]);
  return 0;
}

int shp_free_handle(PyObject *capsule, void *handle) {
  if (!shp_open_handle(capsule, handle)) return 0;
  const shp_handle *found = *(shp_handle **)handle;
  if (found->busy)
    PyErr_Format(PyExc_RuntimeError, "the %s is in use, by another thread or around this callback",
                 NAMES[found->kind]);
  return !found->busy;
}

SHP_FUNCTION(close) {
  if (!shp_parse(call, "@")) return NULL;
  void *object = call->object;
  shp_kind kind = call->handle->kind;
  call->handle->object = NULL;
  shp_enter(call, NULL);
  switch (kind) {
  case SHP_DATASET: shardeal_dataset_close(object); break;
  case SHP_PLAN: shardeal_plan_close(object); break;
  case SHP_RESULTS: shardeal_results_close(object); break;
  case SHP_WRITER: shardeal_writer_close(object); break;
  case SHP_SAMPLER: return shp_none(call, shardeal_sampler_close(object, &call->error));
  }
  return shp_none(call, SHARDEAL_OK);
}

SHP_FUNCTION(disown) {
  PyObject *capsule, *reason;
  shp_handle *handle =
      shp_parse(call, "OU", &capsule, &reason) ? PyCapsule_GetPointer(capsule, HANDLE) : NULL;
  if (!handle) return NULL;
  *handle = (shp_handle){.kind = handle->kind, .disowned = Py_NewRef(reason)};
  Py_RETURN_NONE;
}

SHP_FUNCTION(is_in_a_call) {
  return PyBool_FromLong(calls_under_way > 0);
}
