#include "extension.h"

#define HANDLE "shardeal.handle"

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
  call->thread = PyEval_SaveThread();
  return call->object;
}

bool shp_begin(shp_call *call, PyObject *args, const char *format, ...) {
  PyObject *first = PyTuple_GetItem(args, 0);
  PyObject *rest = first ? PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX) : NULL;
  shp_handle *handle;
  va_list targets;
  va_start(targets, format);
  bool is_ready = rest && PyArg_VaParse(rest, format, targets) && shp_free_handle(first, &handle);
  va_end(targets);
  Py_XDECREF(rest);
  return is_ready && shp_enter(call, handle);
}

bool shp_leave(shp_call *call, shardeal_status status) {
  PyEval_RestoreThread(call->thread);
  if (call->handle) call->handle->busy = false;
  return shp_check(status, &call->error);
}

static void free_handle(PyObject *capsule) {
  PyMem_Free(PyCapsule_GetPointer(capsule, HANDLE));
}

/* Without memory the object stays open: to close it might wait for the other ranks. */
PyObject *shp_wrap(const shp_kind *kind, void *object) {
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
    PyErr_Format(PyExc_RuntimeError,
                 "a %s can't be used in a forked child, such as a DataLoader's worker: MPI, HDF5 "
                 "and OpenMP don't survive a fork. Loop over the sampler in the parent",
                 found->kind->name);
  else
    PyErr_Format(PyExc_ValueError, "the %s is closed", found->kind->name);
  return 0;
}

int shp_free_handle(PyObject *capsule, void *handle) {
  if (!shp_open_handle(capsule, handle)) return 0;
  const shp_handle *found = *(shp_handle **)handle;
  if (found->busy)
    PyErr_Format(PyExc_RuntimeError, "the %s is in use, by another thread or around this callback",
                 found->kind->name);
  return !found->busy;
}

static PyObject *close_handle(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle;
  if (!shp_free_handle(capsule, &handle)) return NULL;
  void *object = handle->object;
  handle->object = NULL;
  shp_call call;
  shp_enter(&call, NULL);
  return shp_none_if(shp_leave(&call, handle->kind->close(object, &call.error)));
}

static PyObject *disown(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shp_handle *handle = PyCapsule_GetPointer(capsule, HANDLE);
  if (handle) *handle = (shp_handle){.kind = handle->kind, .disowned = true};
  return shp_none_if(handle);
}

PyMethodDef shp_handle_functions[] = {
    {"close", close_handle, METH_O, NULL},
    {"disown", disown, METH_O, NULL},
    {0},
};
