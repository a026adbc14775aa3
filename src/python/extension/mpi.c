/* The start and end of MPI, communicators, and the library's collectives. */
#include "extension.h"

#include "launch/launcher.h"
#include "launch/watchdog.h"

int shp_to_comm(PyObject *fortran_handle, void *comm) {
  long number = fortran_handle == Py_None ? 0 : PyLong_AsLong(fortran_handle);
  if (PyErr_Occurred()) return 0;
  *(MPI_Comm *)comm = fortran_handle == Py_None ? MPI_COMM_WORLD : MPI_Comm_f2c((MPI_Fint)number);
  return 1;
}

static PyObject *mpi_state(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  int started, ended;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return PyUnicode_FromString(ended ? "ended" : started ? "running" : "new");
}

static PyObject *mpi_library(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length;
  MPI_Get_library_version(text, &length);
  return PyUnicode_FromString(text);
}

static PyObject *launched_processes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return PyLong_FromLong(shl_find_launch(0).processes);
}

static PyObject *mpi_init(PyObject *Py_UNUSED(module), PyObject *args) {
  long workers;
  if (!PyArg_ParseTuple(args, "l", &workers)) return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  bool failed = shl_start_mpi(shl_find_launch(workers), MPI_THREAD_MULTIPLE) != MPI_SUCCESS;
  return shp_none_if(shp_leave(
      &call, failed ? shardeal_fail(&call.error, SHARDEAL_ERROR_MPI, "MPI_Init_thread failed")
                    : SHARDEAL_OK));
}

static PyObject *refuse_lone_task(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  shardeal_error error;
  return shp_none_if(shp_check(shl_refuse_lone_task(&error), &error));
}

static PyObject *start_watchdog(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  shl_start_watchdog();
  Py_RETURN_NONE;
}

static PyObject *has_timed_out(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return PyBool_FromLong(shardeal_has_timed_out());
}

static PyObject *mpi_finalize(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shardeal_options *options;
  if (!shp_to_options(capsule, &options)) return NULL;
  shardeal_watch_begin(MPI_COMM_WORLD, options);
  MPI_Finalize();
  shardeal_watch_end();
  Py_RETURN_NONE;
}

static PyObject *mpi_abort(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  MPI_Abort(MPI_COMM_WORLD, 1);
  Py_RETURN_NONE;
}

static int run_before_finalize(MPI_Comm Py_UNUSED(comm), int Py_UNUSED(key), void *function,
                               void *Py_UNUSED(extra)) {
  if (!Py_IsInitialized()) return MPI_SUCCESS;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyObject_CallNoArgs(function);
  if (!result) PyErr_WriteUnraisable(function);
  Py_XDECREF(result);
  Py_DECREF((PyObject *)function);
  PyGILState_Release(gil);
  return MPI_SUCCESS;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, while all of MPI still works. */
static PyObject *mpi_before_finalize(PyObject *Py_UNUSED(module), PyObject *function) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run_before_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, Py_NewRef(function));
  MPI_Comm_free_keyval(&key);
  Py_RETURN_NONE;
}

static PyObject *mpi_place(PyObject *Py_UNUSED(module), PyObject *fortran_handle) {
  MPI_Comm comm;
  int rank, size;
  if (!shp_to_comm(fortran_handle, &comm)) return NULL;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  return Py_BuildValue("ii", rank, size);
}

static PyObject *agree(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  int status;
  const char *message;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&iyO&", shp_to_comm, &comm, &status, &message, shp_to_options,
                        &options))
    return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status own = shardeal_fail(&call.error, status, "%s", message);
  return shp_none_if(shp_leave(&call, shardeal_agree(comm, own, options, &call.error)));
}

/* The agreement comes first because it can return a time-out. */
static PyObject *mpi_duplicate(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm, copy = MPI_COMM_NULL;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&O&", shp_to_comm, &comm, shp_to_options, &options)) return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  shardeal_status status = shardeal_agree(comm, SHARDEAL_OK, options, &call.error);
  shardeal_watch_begin(comm, options);
  if (!status && MPI_Comm_dup(comm, &copy) != MPI_SUCCESS)
    status = shardeal_fail(&call.error, SHARDEAL_ERROR_MPI, "MPI_Comm_dup failed");
  shardeal_watch_end();
  return shp_leave(&call, status) ? PyLong_FromLong(MPI_Comm_c2f(copy)) : NULL;
}

static PyObject *mpi_free(PyObject *Py_UNUSED(module), PyObject *fortran_handle) {
  MPI_Comm comm;
  if (!shp_to_comm(fortran_handle, &comm)) return NULL;
  MPI_Comm_free(&comm);
  Py_RETURN_NONE;
}

static PyObject *maximum(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  shp_values words;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&O&O&", shp_to_comm, &comm, shp_to_values, &words, shp_to_options,
                        &options))
    return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  return shp_none_if(
      shp_leave(&call, shardeal_reduce(comm, SHARDEAL_OK, words.data, words.type, words.count,
                                       SHARDEAL_MAX, options, &call.error)));
}

static PyObject *broadcast(PyObject *Py_UNUSED(module), PyObject *args) {
  MPI_Comm comm;
  Py_buffer buffer;
  int root;
  shardeal_options *options;
  if (!PyArg_ParseTuple(args, "O&w*iO&", shp_to_comm, &comm, &buffer, &root, shp_to_options,
                        &options))
    return NULL;
  shp_call call;
  shp_enter(&call, NULL);
  bool sent = shp_leave(&call, shardeal_broadcast(comm, SHARDEAL_OK, buffer.buf, (size_t)buffer.len,
                                                  root, options, &call.error));
  PyBuffer_Release(&buffer);
  return shp_none_if(sent);
}

PyMethodDef shp_mpi_functions[] = {
    {"mpi_state", mpi_state, METH_NOARGS, NULL},
    {"mpi_library", mpi_library, METH_NOARGS, NULL},
    {"launched_processes", launched_processes, METH_NOARGS, NULL},
    {"mpi_init", mpi_init, METH_VARARGS, NULL},
    {"refuse_lone_task", refuse_lone_task, METH_NOARGS, NULL},
    {"start_watchdog", start_watchdog, METH_NOARGS, NULL},
    {"has_timed_out", has_timed_out, METH_NOARGS, NULL},
    {"mpi_finalize", mpi_finalize, METH_O, NULL},
    {"mpi_abort", mpi_abort, METH_NOARGS, NULL},
    {"mpi_before_finalize", mpi_before_finalize, METH_O, NULL},
    {"mpi_place", mpi_place, METH_O, NULL},
    {"agree", agree, METH_VARARGS, NULL},
    {"mpi_duplicate", mpi_duplicate, METH_VARARGS, NULL},
    {"mpi_free", mpi_free, METH_O, NULL},
    {"maximum", maximum, METH_VARARGS, NULL},
    {"broadcast", broadcast, METH_VARARGS, NULL},
    {0},
};
