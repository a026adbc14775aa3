/* Schemas and specs, and samples in numpy's memory. */
#include "extension.h"

#define SCHEMA "shardeal.schema"
#define SAMPLES "shardeal.samples"

static PyObject *describe_field(const shardeal_schema *schema, const shardeal_field *field) {
  PyObject *indexes = PyList_New(0);
  for (int i = 0; indexes && i < field->index_count; i++)
    shp_append(&indexes, PyUnicode_FromString(shardeal_schema_level(schema, field->indexes[i])));
  return Py_BuildValue("sszNN", field->name, shardeal_type_name(field->type),
                       shardeal_schema_level(schema, field->level),
                       shp_shape(field->ndim, field->shape), indexes);
}

PyObject *shp_describe_schema(const shardeal_schema *schema) {
  PyObject *levels = PyList_New(0), *fields = PyList_New(0);
  for (int l = 0; levels && l < shardeal_schema_level_count(schema); l++)
    shp_append(&levels, PyUnicode_FromString(shardeal_schema_level(schema, l)));
  for (int f = 0; levels && fields && f < shardeal_schema_field_count(schema); f++)
    shp_append(&fields, describe_field(schema, shardeal_schema_field(schema, f)));
  return Py_BuildValue("NN", levels, fields);
}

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
  return arrays ? Py_BuildValue("NNNz", arrays, shp_describe_schema(schema), sources, capped)
                : NULL;
}

static void destroy_schema(PyObject *capsule) {
  shardeal_schema_destroy(PyCapsule_GetPointer(capsule, SCHEMA));
}

int shp_to_schema(PyObject *capsule, void *schema) {
  return (*(shardeal_schema **)schema = PyCapsule_GetPointer(capsule, SCHEMA)) != NULL;
}

static PyObject *make_schema(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  shardeal_schema *schema;
  shardeal_error error;
  if (!shp_check(shardeal_schema_create(&schema, &error), &error)) return NULL;
  PyObject *capsule = PyCapsule_New(schema, SCHEMA, destroy_schema);
  if (!capsule) shardeal_schema_destroy(schema);
  return capsule;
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
    {"samples", make_samples, METH_VARARGS, NULL},
    {0},
};
