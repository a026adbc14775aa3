/* Option objects, and the callbacks that lead from the library's threads back into Python. */
#include "extension.h"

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

static int raise_again(void *exception) {
  PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
  Py_DECREF((PyObject *)exception);
  return -1;
}

/* A signal's handler may raise in here. The ranks can't leave the pass, so that has to wait. */
static void call_progress(void *function, const char *pass, double fraction) {
  PyGILState_STATE gil = PyGILState_Ensure();
  Py_XDECREF(PyObject_CallFunction(function, "sd", pass, fraction));
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (value && Py_AddPendingCall(raise_again, value) != 0) Py_DECREF(value);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  PyGILState_Release(gil);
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

static void destroy_options(PyObject *capsule) {
  shardeal_options_destroy(PyCapsule_GetPointer(capsule, OPTIONS));
  Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

int shp_to_options(PyObject *capsule, void *options) {
  return (*(shardeal_options **)options = PyCapsule_GetPointer(capsule, OPTIONS)) != NULL;
}

/* A bad setting is remembered by the options, and so fails their next use on all ranks. */
static PyObject *set_text(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_options *options;
  const char *name, *text;
  if (!PyArg_ParseTuple(args, "O&sy", shp_to_options, &options, &name, &text)) return NULL;
  shardeal_options_set(options, name, text, NULL);
  Py_RETURN_NONE;
}

/* With a field, the numbers are its table. */
static PyObject *set_numbers(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_options *options;
  const char *name;
  shp_values numbers;
  shardeal_table table = {0};
  if (!PyArg_ParseTuple(args, "O&sO&|siz", shp_to_options, &options, &name, shp_to_values, &numbers,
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

/* The capsule keeps the callbacks alive. */
static PyObject *make_options(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *schedule, *hook, *allocator, *progress;
  shardeal_options *options;
  shardeal_error error;
  if (!PyArg_ParseTuple(args, "OOOO", &schedule, &hook, &allocator, &progress) ||
      !shp_check(shardeal_options_create(&options, &error), &error))
    return NULL;
  PyObject *capsule = PyCapsule_New(options, OPTIONS, destroy_options);
  if (!capsule) {
    shardeal_options_destroy(options);
    return NULL;
  }
  PyCapsule_SetContext(capsule, Py_NewRef(args));
  if (schedule != Py_None) shardeal_options_set_schedule(options, call_schedule, schedule);
  if (hook != Py_None) shardeal_options_set_hook(options, call_hook, hook);
  if (allocator != Py_None) shardeal_options_set_allocator(options, allocate, release, allocator);
  if (progress != Py_None) shardeal_options_set_progress(options, call_progress, progress);
  return capsule;
}

static PyObject *describe_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  PyObject *list = PyList_New(0);
  for (int number = 0; list && shardeal_option_at(number); number++) {
    const shardeal_option_info *option = shardeal_option_at(number);
    shp_append(&list, Py_BuildValue("szssI", option->name, option->value, option->topic,
                                    option->help, option->scopes));
  }
  return list;
}

PyMethodDef shp_options_functions[] = {
    {"options", make_options, METH_VARARGS, NULL},
    {"options_set_text", set_text, METH_VARARGS, NULL},
    {"options_set_numbers", set_numbers, METH_VARARGS, NULL},
    {"describe_options", describe_options, METH_NOARGS, NULL},
    {0},
};
