/* Option objects, and the callbacks that lead from the library's threads back into Python. */
#include "extension.h"
#include "launch/progress.h"

#define OPTIONS "shardeal.options"
#define ALIGNMENT 64

/* Turns the raised exception, if there is one, into a failure, and gives up the GIL. */
static shardeal_status return_from_python(PyGILState_STATE gil, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (type) {
    PyObject *text = PyObject_Str(value ? value : type);
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    status = shardeal_fail(error, SHARDEAL_ERROR_CALLBACK, "%s", message ? message : "it failed");
    PyErr_Clear();
    Py_XDECREF(text);
  }
  Py_XDECREF(type);
  Py_XDECREF(value);
  Py_XDECREF(traceback);
  PyGILState_Release(gil);
  return status;
}

static shardeal_status call_schedule(void *function, int64_t run_step, int64_t *size,
                                     shardeal_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyObject_CallFunction(function, "L", (long long)run_step);
  if (result) *size = PyLong_AsLongLong(result);
  Py_XDECREF(result);
  return return_from_python(gil, error);
}

static shardeal_status call_hook(void *function, shardeal_batch *batch, shardeal_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  Py_XDECREF(PyObject_CallFunction(function, "N", shp_wrap_batch(shardeal_batch_retain(batch))));
  return return_from_python(gil, error);
}

/* An allocator's context is the pair (function, {address: array}). Each allocation holds a
 * reference to it, so it outlives the last batch. */
static void *allocate(void *context, size_t bytes) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *array =
      PyObject_CallFunction(PyTuple_GetItem(context, 0), "n", (Py_ssize_t)bytes + ALIGNMENT);
  shp_values block;
  char *memory = NULL;
  if (array && shp_to_values(array, &block)) {
    char *aligned = (char *)block.data + -(uintptr_t)block.data % ALIGNMENT;
    PyObject *address = PyLong_FromVoidPtr(aligned);
    if (address && !PyDict_SetItem(PyTuple_GetItem(context, 1), address, array)) memory = aligned;
    Py_XDECREF(address);
  }
  if (memory) Py_INCREF((PyObject *)context);
  Py_XDECREF(array);
  return_from_python(gil, NULL);
  return memory;
}

/* A batch may be released while an exception is on its way up. */
static void release(void *context, void *memory) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject *address = PyLong_FromVoidPtr(memory);
  if (address) PyDict_DelItem(PyTuple_GetItem(context, 1), address);
  Py_XDECREF(address);
  Py_DECREF((PyObject *)context);
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(gil);
}

/* What a capsule holds. The library has pointers to the callbacks and to the bar. */
typedef struct held_options {
  shardeal_options *options;
  PyObject *callbacks;
  shl_stages bar;
} held_options;

static void destroy_options(PyObject *capsule) {
  held_options *held = PyCapsule_GetPointer(capsule, OPTIONS);
  shardeal_options_destroy(held->options);
  Py_DECREF(held->callbacks);
  PyMem_Free(held);
}

int shp_to_options(PyObject *capsule, void *options) {
  const held_options *held = PyCapsule_GetPointer(capsule, OPTIONS);
  if (held) *(shardeal_options **)options = held->options;
  return held != NULL;
}

/* A bad setting is remembered by the options, and so fails their next use on all ranks. */
SHP_FUNCTION(options_set_text) {
  shardeal_options *options;
  const char *name, *text;
  if (!shp_parse(call, "O&sy", shp_to_options, &options, &name, &text)) return NULL;
  shardeal_options_set(options, name, text, NULL);
  Py_RETURN_NONE;
}

/* With a field, the numbers are its table. */
SHP_FUNCTION(options_set_numbers) {
  shardeal_options *options;
  const char *name;
  shp_values numbers;
  shardeal_table table = {0};
  if (!shp_parse(call, "O&sO&|siz", shp_to_options, &options, &name, shp_to_values, &numbers,
                 &table.field, &table.axis, &table.source))
    return NULL;
  table.numbers = numbers.data;
  table.count = numbers.count;
  if (table.field)
    shardeal_options_add_table(options, name, &table, NULL);
  else
    shardeal_options_set_numbers(options, name, table.numbers, table.count, NULL);
  Py_RETURN_NONE;
}

/* A pass shows a bar once it has taken `patience` seconds, unless that is negative. */
SHP_FUNCTION(options) {
  PyObject *schedule, *hook, *allocator;
  double patience;
  if (!shp_parse(call, "OOOd", &schedule, &hook, &allocator, &patience)) return NULL;
  held_options *held = PyMem_Calloc(1, sizeof *held);
  if (!held) return PyErr_NoMemory();
  PyObject *capsule = PyCapsule_New(held, OPTIONS, destroy_options);
  if (!capsule) {
    PyMem_Free(held);
    return NULL;
  }
  *held = (held_options){NULL, Py_NewRef(call->args), {.is_shown = true, .patience = patience}};
  if (!shp_leave(call, shardeal_options_create(&held->options, &call->error))) {
    Py_DECREF(capsule);
    return NULL;
  }
  shardeal_options *options = held->options;
  if (schedule != Py_None) shardeal_options_set_schedule(options, call_schedule, schedule);
  if (hook != Py_None) shardeal_options_set_hook(options, call_hook, hook);
  if (allocator != Py_None) shardeal_options_set_allocator(options, allocate, release, allocator);
  if (patience >= 0) shardeal_options_set_progress(options, shl_show_stage, &held->bar);
  return capsule;
}

SHP_FUNCTION(describe_options) {
  PyObject *list = PyList_New(0);
  for (int number = 0; list && shardeal_option_at(number); number++) {
    const shardeal_option_info *option = shardeal_option_at(number);
    shp_append(&list, Py_BuildValue("szssI", option->name, option->value, option->topic,
                                    option->help, option->scopes));
  }
  return list;
}
