/* The start and end of MPI, communicators, and the library's collectives. */
#include "extension.h"

#include "launch/launcher.h"
#include "launch/watchdog.h"

#include <omp.h>

#if MPI_VERSION >= 5 && MPI_ABI_VERSION > 0 /* the standard ABI has no Fortran handles */
#define MPI_Comm_f2c MPI_Comm_fromint
#define MPI_Comm_c2f MPI_Comm_toint
#endif

int shp_to_comm(PyObject *fortran_handle, void *comm) {
  long number = fortran_handle == Py_None ? 0 : PyLong_AsLong(fortran_handle);
  if (PyErr_Occurred()) return 0;
  *(MPI_Comm *)comm = fortran_handle == Py_None ? MPI_COMM_WORLD : MPI_Comm_f2c((int)number);
  return 1;
}

SHP_FUNCTION(mpi_state) {
  int started, ended;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return PyUnicode_FromString(ended ? "ended" : started ? "running" : "new");
}

SHP_FUNCTION(mpi_library) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length;
  MPI_Get_library_version(text, &length);
  return PyUnicode_FromString(text);
}

/* With the reason why the share is in doubt, or an empty one. */
SHP_FUNCTION(place_find) {
  int rank, ranks;
  shardeal_place place;
  if (!shp_parse(call, "ii", &rank, &ranks)) return NULL;
  bool is_sure = shardeal_place_find(rank, ranks, &place, &call->error) == SHARDEAL_OK;
  return Py_BuildValue("iiiiKs", place.rank, place.ranks, place.local_rank, place.local_ranks,
                       (unsigned long long)place.job, is_sure ? "" : call->error.message);
}

SHP_FUNCTION(mpi_init) {
  int rank, ranks;
  shardeal_place place;
  if (!shp_begin(call, "ii", &rank, &ranks)) return NULL;
  shardeal_status doubt = shardeal_place_find(rank, ranks, &place, NULL);
  (void)doubt; /* MPI may yet settle it */
  int code = shl_start_mpi(&place, MPI_THREAD_MULTIPLE);
  if (code == MPI_SUCCESS) return shp_none(call, SHARDEAL_OK);
  return shp_none(call, shardeal_fail(&call->error, SHARDEAL_ERROR_MPI, "MPI_Init_thread failed"));
}

/* After a fork, GCC's OpenMP would wait for the threads that it has kept. It starts new ones. */
SHP_FUNCTION(end_idle_threads) {
  omp_pause_resource_all(omp_pause_soft);
  Py_RETURN_NONE;
}

SHP_FUNCTION(start_watchdog) {
  shl_start_watchdog();
  Py_RETURN_NONE;
}

SHP_FUNCTION(has_timed_out) {
  return PyBool_FromLong(shardeal_has_timed_out());
}

SHP_FUNCTION(mpi_finalize) {
  shardeal_options *options;
  if (!shp_parse(call, "O&", shp_to_options, &options)) return NULL;
  shardeal_watch_begin(MPI_COMM_WORLD, options);
  MPI_Finalize();
  shardeal_watch_end();
  Py_RETURN_NONE;
}

SHP_FUNCTION(mpi_abort) {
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
SHP_FUNCTION(mpi_before_finalize) {
  PyObject *function;
  if (!shp_parse(call, "O", &function)) return NULL;
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run_before_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, Py_NewRef(function));
  MPI_Comm_free_keyval(&key);
  Py_RETURN_NONE;
}

SHP_FUNCTION(mpi_place) {
  MPI_Comm comm;
  int rank, size;
  if (!shp_parse(call, "O&", shp_to_comm, &comm)) return NULL;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  return Py_BuildValue("ii", rank, size);
}

SHP_FUNCTION(agree) {
  MPI_Comm comm;
  int status;
  const char *message;
  shardeal_options *options;
  if (!shp_begin(call, "O&iyO&", shp_to_comm, &comm, &status, &message, shp_to_options, &options))
    return NULL;
  shardeal_status own = shardeal_fail(&call->error, status, "%s", message);
  return shp_none(call, shardeal_agree(comm, own, options, &call->error));
}

/* The agreement comes first because it can return a time-out. */
SHP_FUNCTION(mpi_duplicate) {
  MPI_Comm comm, copy = MPI_COMM_NULL;
  shardeal_options *options;
  if (!shp_begin(call, "O&O&", shp_to_comm, &comm, shp_to_options, &options)) return NULL;
  shardeal_status status = shardeal_agree(comm, SHARDEAL_OK, options, &call->error);
  shardeal_watch_begin(comm, options);
  if (!status && MPI_Comm_dup(comm, &copy) != MPI_SUCCESS)
    status = shardeal_fail(&call->error, SHARDEAL_ERROR_MPI, "MPI_Comm_dup failed");
  shardeal_watch_end();
  return shp_leave(call, status) ? PyLong_FromLong(MPI_Comm_c2f(copy)) : NULL;
}

SHP_FUNCTION(mpi_free) {
  MPI_Comm comm;
  if (!shp_parse(call, "O&", shp_to_comm, &comm)) return NULL;
  MPI_Comm_free(&comm);
  Py_RETURN_NONE;
}

SHP_FUNCTION(maximum) {
  MPI_Comm comm;
  shp_values words;
  shardeal_options *options;
  if (!shp_begin(call, "O&O&O&", shp_to_comm, &comm, shp_to_values, &words, shp_to_options,
                 &options))
    return NULL;
  return shp_none(call, shardeal_reduce(comm, SHARDEAL_OK, words.data, words.type, words.count,
                                        SHARDEAL_MAX, options, &call->error));
}

SHP_FUNCTION(broadcast) {
  MPI_Comm comm;
  Py_buffer buffer;
  int root;
  shardeal_options *options;
  if (!shp_begin(call, "O&w*iO&", shp_to_comm, &comm, &buffer, &root, shp_to_options, &options))
    return NULL;
  PyObject *none =
      shp_none(call, shardeal_broadcast(comm, SHARDEAL_OK, buffer.buf, (size_t)buffer.len, root,
                                        options, &call->error));
  PyBuffer_Release(&buffer);
  return none;
}
