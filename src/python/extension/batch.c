/* Batches. A capsule holds one reference, and is the base of every view of the batch's memory. */
#include "extension.h"

#include <stdlib.h>
#include <string.h>

#define BATCH "shardeal.batch"

static void release_batch(PyObject *capsule) {
  shardeal_batch_release(PyCapsule_GetPointer(capsule, BATCH));
}

PyObject *shp_wrap_batch(shardeal_batch *batch) {
  PyObject *capsule = PyCapsule_New(batch, BATCH, release_batch);
  if (!capsule) shardeal_batch_release(batch);
  return capsule;
}

static const void *batch_of(PyObject *capsule) {
  return PyCapsule_GetPointer(capsule, BATCH);
}

int shp_to_batch(PyObject *capsule, void *batch) {
  return (*(const shardeal_batch **)batch = batch_of(capsule)) != NULL;
}

/* A capsule has a context once Python could have changed one of the batch's fields. */
static void expose(PyObject *capsule) {
  PyCapsule_SetContext(capsule, capsule);
}

static PyObject *batch_is_exposed(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return batch_of(capsule) ? PyBool_FromLong(PyCapsule_GetContext(capsule) != NULL) : NULL;
}
SHP_EXPORT(batch_is_exposed, METH_O)

/* JAX's DLPack can't take a read-only array, so none is. The operations on a batch trust its sizes,
 * so those few numbers are copied. */
static PyObject *view(PyObject *capsule, const shardeal_array *array) {
  bool holds_sizes = array->role == SHARDEAL_ROLE_PTR || array->role == SHARDEAL_ROLE_COUNTS;
  if (array->role == SHARDEAL_ROLE_FIELD) expose(capsule);
  return shp_array(array->type, array->ndim, array->shape, array->data,
                   holds_sizes ? NULL : capsule);
}

/* Runs several times in each step, so it takes its arguments without a tuple. */
static PyObject *batch_array(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count != 3) return PyErr_Format(PyExc_TypeError, "a batch, a role and a name are needed");
  const shardeal_batch *batch = batch_of(args[0]);
  long role = PyLong_AsLong(args[1]);
  const char *name = PyUnicode_AsUTF8AndSize(args[2], NULL);
  if (PyErr_Occurred()) return NULL;
  int number = shardeal_spec_find(shardeal_batch_spec(batch), (shardeal_role)role, name);
  return number < 0 ? Py_NewRef(Py_None) : view(args[0], shardeal_batch_array(batch, number));
}
SHP_EXPORT(batch_array, METH_FASTCALL)

static PyObject *batch_memory(PyObject *Py_UNUSED(module), PyObject *capsule) {
  const shardeal_batch *batch = batch_of(capsule);
  if (!batch) return NULL;
  expose(capsule);
  size_t bytes;
  const char *memory = shardeal_batch_memory(batch, &bytes);
  PyObject *starts = PyList_New(0);
  for (int number = 0; starts && shardeal_batch_array(batch, number); number++)
    shp_append(&starts,
               PyLong_FromSsize_t((char *)shardeal_batch_array(batch, number)->data - memory));
  return starts
             ? Py_BuildValue(
                   "NN", shp_array(SHARDEAL_UINT8, 1, (int64_t[]){(int64_t)bytes}, memory, capsule),
                   starts)
             : NULL;
}
SHP_EXPORT(batch_memory, METH_O)

static PyObject *batch_address(PyObject *Py_UNUSED(module), PyObject *capsule) {
  const void *batch = batch_of(capsule);
  if (batch) expose(capsule);
  return batch ? PyLong_FromVoidPtr((void *)batch) : NULL;
}
SHP_EXPORT(batch_address, METH_O)

static PyObject *batch_spec(PyObject *Py_UNUSED(module), PyObject *capsule) {
  const shardeal_batch *batch = batch_of(capsule);
  return batch ? shp_describe_spec(shardeal_batch_spec(batch)) : NULL;
}
SHP_EXPORT(batch_spec, METH_O)

static PyObject *batch_facts(PyObject *Py_UNUSED(module), PyObject *capsule) {
  const shardeal_batch *batch = batch_of(capsule);
  if (!batch) return NULL;
  return Py_BuildValue(
      "LLdLLO", (long long)shardeal_batch_size(batch), (long long)shardeal_batch_filler(batch),
      shardeal_batch_weight(batch), (long long)shardeal_batch_epoch(batch),
      (long long)shardeal_batch_step(batch), shardeal_batch_ends_epoch(batch) ? Py_True : Py_False);
}
SHP_EXPORT(batch_facts, METH_O)

SHP_FUNCTION(batch_rows) {
  shardeal_batch *batch;
  const char *level;
  if (!shp_parse(call, "O&s", shp_to_batch, &batch, &level)) return NULL;
  return PyLong_FromLongLong(shardeal_batch_rows(batch, level));
}

/* It may take a pass over the data. */
SHP_FUNCTION(batch_total) {
  shardeal_batch *batch;
  const char *level;
  if (!shp_begin(call, "O&s", shp_to_batch, &batch, &level)) return NULL;
  int64_t total = shardeal_batch_total_rows(batch, level);
  double weight = total < 0 ? 0 : shardeal_batch_level_weight(batch, level);
  return shp_leave(call, SHARDEAL_OK) ? Py_BuildValue("Ld", (long long)total, weight) : NULL;
}

SHP_FUNCTION(batch_join) {
  PyObject *capsules, *names;
  if (!shp_parse(call, "OO", &capsules, &names)) return NULL;
  shardeal_batch **batches = shp_list(call, capsules, batch_of), *joined;
  const char **fields = shp_list(call, names, shp_text);
  if (PyErr_Occurred()) return NULL;
  int count = (int)PyTuple_Size(capsules), chosen = fields ? (int)PyTuple_Size(names) : 0;
  shp_enter(call, NULL);
  shardeal_status status =
      shardeal_batch_join(batches, count, fields, chosen, &joined, &call->error);
  return shp_leave(call, status) ? shp_wrap_batch(joined) : NULL;
}

SHP_FUNCTION(batch_take) {
  shardeal_batch *batch, *taken;
  shp_values places;
  if (!shp_begin(call, "O&O&", shp_to_batch, &batch, shp_to_values, &places)) return NULL;
  shardeal_status status =
      shardeal_batch_take(batch, places.data, places.count, &taken, &call->error);
  return shp_leave(call, status) ? shp_wrap_batch(taken) : NULL;
}

SHP_FUNCTION(batch_split) {
  shardeal_batch *batch, **parts;
  long long count;
  shp_values sizes = {0};
  if (!shp_parse(call, "O&L|O&", shp_to_batch, &batch, &count, shp_to_values, &sizes) ||
      !(parts = shp_allocate(call, count, sizeof(shardeal_batch *))))
    return NULL;
  shp_enter(call, NULL);
  if (!shp_leave(call, shardeal_batch_split(batch, sizes.data, count, parts, &call->error)))
    return NULL;
  PyObject *list = PyList_New(0);
  for (int64_t i = 0; i < count; i++) shp_append(&list, shp_wrap_batch(parts[i]));
  return list;
}

SHP_FUNCTION(batch_overwrite) {
  shardeal_batch *batch;
  long long place;
  const char *field;
  shp_values values;
  if (!shp_parse(call, "O&LsO&", shp_to_batch, &batch, &place, &field, shp_to_values, &values))
    return NULL;
  expose(PyTuple_GetItem(call->args, 0));
  return shp_none(call, shardeal_batch_overwrite(batch, place, field, values.data, values.type,
                                                 values.count, &call->error));
}

static void free_model_arrays(PyObject *capsule) {
  free(PyCapsule_GetPointer(capsule, NULL));
}

static PyObject *table_or_none(shardeal_type type, int64_t rows, int64_t columns, const void *data,
                               PyObject *owner) {
  return data ? shp_array(type, columns < 0 ? 1 : 2, (int64_t[]){rows, columns}, data, owner)
              : Py_NewRef(Py_None);
}

SHP_FUNCTION(batch_model_arrays) {
  shardeal_batch *batch;
  shardeal_model_form form = {0};
  int is_wide, may_have_changed;
  const char *names[4], *species;
  Py_ssize_t count;
  if (!shp_parse(call, "O&ppzzzzppy#", shp_to_batch, &batch, &may_have_changed, &is_wide, names,
                 names + 1, names + 2, names + 3, &form.negates, &form.one_hot, &species, &count))
    return NULL;
  int *fields[] = {&form.swapped, &form.shift, &form.cell, &form.elements};
  const shardeal_schema *schema = shardeal_spec_schema(shardeal_batch_spec(batch));
  for (int i = 0; i < 4; i++)
    *fields[i] = names[i] ? shardeal_schema_find_field(schema, names[i]) : -1;
  form.type = is_wide ? SHARDEAL_FLOAT64 : SHARDEAL_FLOAT32;
  form.species_count = (int)Py_MIN(count, SHARDEAL_MAX_SPECIES);
  memcpy(form.species, species, (size_t)form.species_count);
  shardeal_model_arrays *made;
  shp_enter(call, NULL);
  if (!shp_leave(call,
                 shardeal_batch_model_arrays(batch, &form, may_have_changed, &made, &call->error)))
    return NULL;
  PyObject *owner = PyCapsule_New(made, NULL, free_model_arrays);
  if (!owner) return free(made), NULL;
  PyObject *arrays = Py_BuildValue(
      "NNNNN", table_or_none(SHARDEAL_INT64, 2, made->edges, made->index, owner),
      table_or_none(form.type, made->edges, 3, made->shifts, owner),
      table_or_none(form.type, made->edges, 3, made->offsets, owner),
      table_or_none(SHARDEAL_INT64, made->atoms, -1, made->species, owner),
      table_or_none(form.type, made->atoms, form.species_count, made->one_hot, owner));
  Py_DECREF(owner);
  return arrays;
}

SHP_FUNCTION(batch_row_from_local) {
  shardeal_batch *batch;
  const char *level;
  long long place, local_row;
  int64_t row;
  if (!shp_parse(call, "O&sLL", shp_to_batch, &batch, &level, &place, &local_row) ||
      !shp_leave(call,
                 shardeal_batch_row_from_local(batch, level, place, local_row, &row, &call->error)))
    return NULL;
  return PyLong_FromLongLong(row);
}

SHP_FUNCTION(batch_row_to_local) {
  shardeal_batch *batch;
  const char *level;
  long long row;
  int64_t place, local_row;
  if (!shp_parse(call, "O&sL", shp_to_batch, &batch, &level, &row) ||
      !shp_leave(call,
                 shardeal_batch_row_to_local(batch, level, row, &place, &local_row, &call->error)))
    return NULL;
  return Py_BuildValue("LL", (long long)place, (long long)local_row);
}
