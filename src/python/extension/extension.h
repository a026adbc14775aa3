/* What the files of shardeal._core share. _core.pyi lists the module's functions.
 *
 * The module only translates calls. The package checks types and sizes before it calls, and decides
 * when a handle is closed. The library's objects reach Python as capsules. */
#pragma once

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

/* module.c: defining the module's functions. */

/* Makes a C function the module's function of the same name, as the module is loaded. */
#define SHP_EXPORT_AS(name, function, flags)                                                       \
  __attribute__((constructor)) static void export_##name(void) {                                   \
    static shp_export entry = {                                                                    \
        .definitions = {{#name, (PyCFunction)(void (*)(void))(function), flags}}};                 \
    shp_add_export(&entry);                                                                        \
  }
#define SHP_EXPORT(name, flags) SHP_EXPORT_AS(name, name, flags)

/* Starts the definition of such a function. Its one parameter is `call`. */
#define SHP_FUNCTION(name)                                                                         \
  static PyObject *body_of_##name(shp_call *call);                                                 \
  static PyObject *run_##name(PyObject *Py_UNUSED(module), PyObject *args) {                       \
    return shp_run(body_of_##name, args);                                                          \
  }                                                                                                \
  SHP_EXPORT_AS(name, run_##name, METH_VARARGS)                                                    \
  static PyObject *body_of_##name(__attribute__((unused)) shp_call *call)

typedef struct shp_export {
  struct shp_export *next;
  PyMethodDef definitions[2]; /* the second ends the list */
} shp_export;

void shp_add_export(shp_export *entry);

/* taker.c. Returns -1 if it has raised an exception. */
int shp_add_taker(PyObject *module);

/* handle.c: objects that must be closed, and calls that may wait. */

typedef enum shp_kind { SHP_DATASET, SHP_PLAN, SHP_RESULTS, SHP_SAMPLER, SHP_WRITER } shp_kind;

typedef struct shp_handle {
  shp_kind kind;
  void *object;       /* NULL once it is closed, or disowned */
  bool busy;          /* in a call without the GIL */
  PyObject *disowned; /* the reason, in a forked child */
} shp_handle;

/* A call from Python. It runs without the GIL from shp_enter to shp_leave. */
typedef struct shp_call {
  PyObject *args;
  shp_handle *handle;    /* or NULL */
  void *object;          /* the handle's */
  PyThreadState *thread; /* NULL while it has the GIL */
  void *memory[2];       /* from PyMem_Malloc: what is freed when the function returns */
  shardeal_error error;
} shp_call;

PyObject *shp_run(PyObject *(*function)(shp_call *call), PyObject *args);

PyObject *shp_wrap(shp_kind kind, void *object);

/* Converters for "O&", to a shp_handle *: one that is open, and one that is free for a call too. */
int shp_open_handle(PyObject *capsule, void *handle);
int shp_free_handle(PyObject *capsule, void *handle);

/* As PyArg_ParseTuple. A format that starts with @ takes the call's handle, which must be free. */
bool shp_parse(shp_call *call, const char *format, ...);
/* Returns the handle's object. */
void *shp_enter(shp_call *call, shp_handle *handle);
/* Both of those in one. */
#define shp_begin(call, ...)                                                                       \
  (shp_parse(call, __VA_ARGS__) && (shp_enter(call, (call)->handle), true))

/* Ends a call, entered or not. These return false or NULL if they have raised a failure. */
bool shp_leave(shp_call *call, shardeal_status status);
PyObject *shp_none(shp_call *call, shardeal_status status);
bool shp_check(shardeal_status status, const shardeal_error *error);

/* These last until the function returns. Each gives NULL if it has raised an exception. */
void *shp_allocate(shp_call *call, Py_ssize_t count, size_t size);
/* As shp_pointers, but None gives NULL too. */
void *shp_list(shp_call *call, PyObject *tuple, const void *(*get)(PyObject *item));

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
