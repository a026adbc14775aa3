/* What the files of shardeal._core share. _core.pyi lists the module's functions.
 *
 * The module only translates calls. The package checks types and sizes before it calls, and decides
 * when a handle is closed. The library's objects reach Python as capsules. */
#ifndef SHP_EXTENSION_H
#define SHP_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL shp_numpy
#ifndef SHP_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <shardeal/neighbours.h>
#include <shardeal/shardeal.h>

extern PyMethodDef shp_array_functions[], shp_batch_functions[], shp_columns_functions[],
    shp_dataset_functions[], shp_handle_functions[], shp_mpi_functions[], shp_options_functions[],
    shp_plan_functions[], shp_results_functions[], shp_sampler_functions[], shp_schema_functions[],
    shp_statistics_functions[], shp_writer_functions[];

/* taker.c. Returns -1 if it has raised an exception. */
int shp_add_taker(PyObject *module);

/* handle.c: objects that must be closed, and calls that may wait. */

typedef struct shp_kind {
  const char *name;
  shardeal_status (*close)(void *object, shardeal_error *error);
} shp_kind;

typedef struct shp_handle {
  const shp_kind *kind;
  void *object; /* NULL once it is closed, or disowned */
  bool busy;    /* in a call without the GIL */
  bool disowned;
} shp_handle;

/* A call into the library, which runs without the GIL from shp_enter to shp_leave. */
typedef struct shp_call {
  shp_handle *handle; /* or NULL */
  void *object;       /* the handle's */
  PyThreadState *thread;
  shardeal_error error;
} shp_call;

PyObject *shp_wrap(const shp_kind *kind, void *object);

/* Converters for "O&", to a shp_handle *: one that is open, and one that is free for a call too. */
int shp_open_handle(PyObject *capsule, void *handle);
int shp_free_handle(PyObject *capsule, void *handle);

/* Returns the handle's object. */
void *shp_enter(shp_call *call, shp_handle *handle);
/* Enters a call on the first argument, a handle, once it has parsed the others by `format`. False
 * if it has raised an exception. */
bool shp_begin(shp_call *call, PyObject *args, const char *format, ...);
/* These return false if they have raised the exception of a failure. */
bool shp_leave(shp_call *call, shardeal_status status);
bool shp_check(shardeal_status status, const shardeal_error *error);

static inline PyObject *shp_none_if(bool succeeded) {
  return succeeded ? Py_NewRef(Py_None) : NULL;
}

/* array.c: numpy arrays and tuples. */

/* Views `data` and keeps `owner` alive; or, without an owner, copies it. */
PyObject *shp_array(shardeal_type type, int ndim, const int64_t *shape, const void *data,
                    PyObject *owner);

typedef struct shp_values {
  void *data;
  shardeal_type type;
  int64_t count;
} shp_values;

/* A converter for "O&", from a contiguous array to shp_values. */
int shp_to_values(PyObject *object, void *values);

/* The pointers that `get` finds in a tuple's items, and NULL for None. Free it with PyMem_Free. */
void *shp_pointers(PyObject *tuple, const void *(*get)(PyObject *item));
const void *shp_text(PyObject *bytes);

/* Appends a new reference, and gives it up. After a failure of either, *list is NULL. */
void shp_append(PyObject **list, PyObject *item);

PyObject *shp_shape(int ndim, const int64_t *shape);

/* Converters for "O&", to the library's types. */
int shp_to_batch(PyObject *capsule, void *batch);
int shp_to_comm(PyObject *fortran_handle, void *comm);
int shp_to_options(PyObject *capsule, void *options);
int shp_to_schema(PyObject *capsule, void *schema);
int shp_to_samples(PyObject *capsule, void *samples);

PyObject *shp_describe_schema(const shardeal_schema *schema);
PyObject *shp_describe_spec(const shardeal_spec *spec);

/* Takes over a reference to the batch. */
PyObject *shp_wrap_batch(shardeal_batch *batch);

#endif
