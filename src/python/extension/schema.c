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

SHP_FUNCTION(schema) {
  shardeal_schema *schema;
  return shp_leave(call, shardeal_schema_create(&schema, &call->error)) ? wrap_schema(schema)
                                                                        : NULL;
}

SHP_FUNCTION(schema_add_level) {
  shardeal_schema *schema;
  const char *name;
  if (!shp_parse(call, "O&s", shp_to_schema, &schema, &name)) return NULL;
  return shp_none(call, shardeal_schema_add_level(schema, name, &call->error));
}

SHP_FUNCTION(schema_add_field) {
  shardeal_schema *schema;
  const char *name, *type_name, *level, *indexes;
  shp_values shape;
  if (!shp_parse(call, "O&sszO&z", shp_to_schema, &schema, &name, &type_name, &level, shp_to_values,
                 &shape, &indexes))
    return NULL;
  shardeal_type type;
  shardeal_status status = shardeal_type_parse(type_name, &type, &call->error);
  if (status)
    shardeal_fail(&call->error, status, "field '%s': %s", name, call->error.message);
  else
    status = shardeal_schema_add_field(schema, name, type, level, (int)shape.count, shape.data,
                                       indexes, &call->error);
  return shp_none(call, status);
}

/* None leaves the role, or the flag, that the name has implied. */
SHP_FUNCTION(schema_set_meaning) {
  shardeal_schema *schema;
  const char *name, *units, *role, *flag, *grid;
  PyObject *texts;
  if (!shp_parse(call, "O&sszzOs", shp_to_schema, &schema, &name, &units, &role, &flag, &texts,
                 &grid))
    return NULL;
  const char **names = shp_list(call, texts, shp_text);
  if (!names) return NULL;
  shardeal_status status = shardeal_schema_set_units(schema, name, units, &call->error);
  if (!status && role) status = shardeal_schema_set_role(schema, name, role, &call->error);
  if (!status && flag)
    status = shardeal_schema_set_presence(schema, name, *flag ? flag : NULL, &call->error);
  if (!status)
    status = shardeal_schema_set_categories(schema, name, names, PyTuple_Size(texts), &call->error);
  if (!status) status = shardeal_schema_set_grid(schema, name, grid, &call->error);
  return shp_none(call, status);
}

SHP_FUNCTION(schema_describe) {
  shardeal_schema *schema;
  return shp_parse(call, "O&", shp_to_schema, &schema) ? shp_describe_schema(schema) : NULL;
}

SHP_FUNCTION(role_names) {
  PyObject *names = PyList_New(0);
  for (shardeal_field_role role = 1; names && shardeal_field_role_name(role); role++)
    shp_append(&names, PyUnicode_FromString(shardeal_field_role_name(role)));
  return names;
}

SHP_FUNCTION(schema_find_role) {
  shardeal_schema *schema;
  int role, field;
  if (!shp_parse(call, "O&i", shp_to_schema, &schema, &role) ||
      !shp_leave(
          call, shardeal_schema_find_role(schema, (shardeal_field_role)role, &field, &call->error)))
    return NULL;
  return Py_BuildValue("z", field < 0 ? NULL : shardeal_schema_field(schema, field)->name);
}

SHP_FUNCTION(scale) {
  const char *units;
  int role;
  if (!shp_parse(call, "si", &units, &role)) return NULL;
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
SHP_FUNCTION(samples) {
  long long count;
  PyObject *rows, *fields;
  if (!shp_parse(call, "LOO", &count, &rows, &fields)) return NULL;
  shardeal_samples *samples = PyMem_Malloc(sizeof *samples);
  if (!samples) return PyErr_NoMemory();
  *samples = (shardeal_samples){.count = count, .rows = shp_pointers(rows, data_of)};
  if (samples->rows) samples->fields = shp_pointers(fields, data_of);
  PyObject *capsule = samples->fields ? PyCapsule_New(samples, SAMPLES, destroy_samples) : NULL;
  if (capsule)
    PyCapsule_SetContext(capsule, Py_NewRef(call->args));
  else
    free_samples(samples);
  return capsule;
}
