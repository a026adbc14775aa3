/* Schemas and specs, and samples in numpy's memory. */
#include "extension.h"

#include <stdio.h>
#include <string.h>

#define SCHEMA "shardeal.schema"
#define SAMPLES "shardeal.samples"

static void destroy_schema(PyObject *capsule) {
  shardeal_schema_destroy(PyCapsule_GetPointer(capsule, SCHEMA));
}

static PyObject *wrap_schema(shardeal_schema *schema) {
  PyObject *capsule = PyCapsule_New(schema, SCHEMA, destroy_schema);
  if (!capsule) shardeal_schema_destroy(schema);
  return capsule;
}

/* Another program's text needn't be UTF-8. */
static PyObject *lenient(const char *text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *describe_field(const shardeal_schema *schema, const shardeal_field *field,
                                bool with_categories) {
  PyObject *indexes = PyList_New(0), *categories = PyList_New(0);
  for (int i = 0; indexes && i < field->index_count; i++)
    shp_append(&indexes, PyUnicode_FromString(shardeal_schema_level(schema, field->indexes[i])));
  for (int64_t c = 0; categories && with_categories && c < field->category_count; c++)
    shp_append(&categories, lenient(field->categories[c]));
  const shardeal_field *flag = shardeal_schema_field(schema, field->presence);
  return Py_BuildValue("sszNNNssNN", field->name, shardeal_type_name(field->type),
                       shardeal_schema_level(schema, field->level),
                       shp_shape(field->ndim, field->shape), indexes, lenient(field->units),
                       shardeal_field_role_text(field).text, flag ? flag->name : "", categories,
                       lenient(field->grid));
}

static PyObject *describe_schema(const shardeal_schema *schema, bool with_categories) {
  shardeal_schema *copy;
  shardeal_error error;
  if (!shp_check(shardeal_schema_copy(schema, &copy, &error), &error)) return NULL;
  PyObject *levels = PyList_New(0), *fields = PyList_New(0);
  for (int l = 0; levels && l < shardeal_schema_level_count(schema); l++)
    shp_append(&levels, PyUnicode_FromString(shardeal_schema_level(schema, l)));
  for (int f = 0; levels && fields && f < shardeal_schema_field_count(schema); f++)
    shp_append(&fields, describe_field(schema, shardeal_schema_field(schema, f), with_categories));
  return Py_BuildValue("NNN", levels, fields, wrap_schema(copy));
}

PyObject *shp_describe_schema(const shardeal_schema *schema) {
  return describe_schema(schema, true);
}

/* Without the categories: a vocabulary may be long, and each joined batch has a spec of its own. */
PyObject *shp_describe_spec(const shardeal_spec *spec) {
  PyObject *arrays = PyList_New(0);
  for (int number = 0; arrays && number < shardeal_spec_array_count(spec); number++) {
    const shardeal_array *array = shardeal_spec_array(spec, number);
    shp_append(&arrays,
               Py_BuildValue("issNi", array->role, array->name, shardeal_type_name(array->type),
                             shp_shape(array->ndim, array->shape), array->row_axis));
  }
  PyObject *sources = arrays ? PyList_New(0) : NULL;
  for (int number = 0; sources && shardeal_spec_source_name(spec, number); number++)
    shp_append(&sources, PyUnicode_DecodeFSDefault(shardeal_spec_source_name(spec, number)));
  const shardeal_schema *schema = shardeal_spec_schema(spec);
  const char *capped = NULL;
  for (int l = 0; l < shardeal_schema_level_count(schema); l++)
    if (shardeal_spec_is_capped(spec, shardeal_schema_level(schema, l)))
      capped = shardeal_schema_level(schema, l);
  return arrays ? Py_BuildValue("NNNz", arrays, describe_schema(schema, false), sources, capped)
                : NULL;
}

int shp_to_schema(PyObject *capsule, void *schema) {
  return (*(shardeal_schema **)schema = PyCapsule_GetPointer(capsule, SCHEMA)) != NULL;
}

static PyObject *make_schema(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  shardeal_schema *schema;
  shardeal_error error;
  return shp_check(shardeal_schema_create(&schema, &error), &error) ? wrap_schema(schema) : NULL;
}

static PyObject *add_level(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_schema *schema;
  const char *name;
  shardeal_error error;
  return shp_none_if(PyArg_ParseTuple(args, "O&s", shp_to_schema, &schema, &name) &&
                     shp_check(shardeal_schema_add_level(schema, name, &error), &error));
}

static PyObject *add_field(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_schema *schema;
  const char *name, *type_name, *level, *indexes;
  shp_values shape;
  if (!PyArg_ParseTuple(args, "O&sszO&z", shp_to_schema, &schema, &name, &type_name, &level,
                        shp_to_values, &shape, &indexes))
    return NULL;
  shardeal_type type;
  shardeal_error error;
  shardeal_status status = shardeal_type_parse(type_name, &type, &error);
  if (status)
    shardeal_fail(&error, status, "field '%s': %s", name, error.message);
  else
    status = shardeal_schema_add_field(schema, name, type, level, (int)shape.count, shape.data,
                                       indexes, &error);
  return shp_none_if(shp_check(status, &error));
}

/* None leaves the role, or the flag, that the name has implied. */
static PyObject *set_meaning(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_schema *schema;
  const char *name, *units, *role, *flag, *grid;
  PyObject *texts;
  if (!PyArg_ParseTuple(args, "O&sszzOs", shp_to_schema, &schema, &name, &units, &role, &flag,
                        &texts, &grid))
    return NULL;
  const char **names = shp_pointers(texts, shp_text);
  if (!names) return NULL;
  shardeal_error error;
  shardeal_status status = shardeal_schema_set_units(schema, name, units, &error);
  if (!status && role) status = shardeal_schema_set_role(schema, name, role, &error);
  if (!status && flag)
    status = shardeal_schema_set_presence(schema, name, *flag ? flag : NULL, &error);
  if (!status)
    status = shardeal_schema_set_categories(schema, name, names, PyTuple_Size(texts), &error);
  if (!status) status = shardeal_schema_set_grid(schema, name, grid, &error);
  PyMem_Free(names);
  return shp_none_if(shp_check(status, &error));
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
  shardeal_schema *schema;
  return shp_to_schema(capsule, &schema) ? shp_describe_schema(schema) : NULL;
}

static PyObject *role_names(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  PyObject *names = PyList_New(0);
  for (shardeal_field_role role = 1; names && shardeal_field_role_name(role); role++)
    shp_append(&names, PyUnicode_FromString(shardeal_field_role_name(role)));
  return names;
}

static PyObject *find_role(PyObject *Py_UNUSED(module), PyObject *args) {
  shardeal_schema *schema;
  int role, field;
  shardeal_error error;
  if (!PyArg_ParseTuple(args, "O&i", shp_to_schema, &schema, &role) ||
      !shp_check(shardeal_schema_find_role(schema, (shardeal_field_role)role, &field, &error),
                 &error))
    return NULL;
  return Py_BuildValue("z", field < 0 ? NULL : shardeal_schema_field(schema, field)->name);
}

static PyObject *scale(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *units;
  int role;
  if (!PyArg_ParseTuple(args, "si", &units, &role)) return NULL;
  shardeal_field field = {.role = (shardeal_field_role)role};
  snprintf(field.units, sizeof field.units, "%s", units);
  return PyFloat_FromDouble(shardeal_field_scale(&field));
}

static void free_samples(shardeal_samples *samples) {
  PyMem_Free((void *)samples->rows);
  PyMem_Free((void *)samples->fields);
  PyMem_Free(samples);
}

static void destroy_samples(PyObject *capsule) {
  free_samples(PyCapsule_GetPointer(capsule, SAMPLES));
  Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

int shp_to_samples(PyObject *capsule, void *samples) {
  return (*(shardeal_samples **)samples = PyCapsule_GetPointer(capsule, SAMPLES)) != NULL;
}

static const void *data_of(PyObject *array) {
  shp_values values;
  return shp_to_values(array, &values) ? values.data : NULL;
}

/* The capsule keeps the arrays alive. */
static PyObject *make_samples(PyObject *Py_UNUSED(module), PyObject *args) {
  long long count;
  PyObject *rows, *fields;
  if (!PyArg_ParseTuple(args, "LOO", &count, &rows, &fields)) return NULL;
  shardeal_samples *samples = PyMem_Malloc(sizeof *samples);
  if (!samples) return PyErr_NoMemory();
  *samples = (shardeal_samples){.count = count, .rows = shp_pointers(rows, data_of)};
  if (samples->rows) samples->fields = shp_pointers(fields, data_of);
  PyObject *capsule = samples->fields ? PyCapsule_New(samples, SAMPLES, destroy_samples) : NULL;
  if (capsule)
    PyCapsule_SetContext(capsule, Py_NewRef(args));
  else
    free_samples(samples);
  return capsule;
}

PyMethodDef shp_schema_functions[] = {
    {"schema", make_schema, METH_NOARGS, NULL},
    {"schema_add_level", add_level, METH_VARARGS, NULL},
    {"schema_add_field", add_field, METH_VARARGS, NULL},
    {"schema_set_meaning", set_meaning, METH_VARARGS, NULL},
    {"schema_describe", describe, METH_O, NULL},
    {"schema_find_role", find_role, METH_VARARGS, NULL},
    {"role_names", role_names, METH_NOARGS, NULL},
    {"scale", scale, METH_VARARGS, NULL},
    {"samples", make_samples, METH_VARARGS, NULL},
    {0},
};
