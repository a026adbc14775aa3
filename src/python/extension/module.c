#define SHP_IMPORTS_NUMPY
#include "extension.h"

static int add_constants(PyObject *module) {
  const struct {
    const char *name;
    long value;
  } constants[] = {{"END", SHARDEAL_END},
                   {"STOPPED", SHARDEAL_STOPPED},
                   {"NEED_SAMPLES", SHARDEAL_NEED_SAMPLES}};
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
    if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value)) return -1;
  PyObject *voigt = shp_array(SHARDEAL_INT32, 1, (int64_t[]){9}, shardeal_voigt_place, NULL);
  int failed = PyModule_AddObjectRef(module, "VOIGT", voigt);
  Py_XDECREF(voigt);
  return failed ? failed : PyModule_AddStringConstant(module, "VERSION", shardeal_version());
}

static int add_functions(PyObject *module) {
  PyMethodDef *tables[] = {shp_array_functions,   shp_batch_functions,
                           shp_columns_functions, shp_dataset_functions,
                           shp_handle_functions,  shp_mpi_functions,
                           shp_options_functions, shp_plan_functions,
                           shp_results_functions, shp_sampler_functions,
                           shp_schema_functions,  shp_statistics_functions,
                           shp_writer_functions,  NULL};
  for (size_t i = 0; tables[i]; i++)
    if (PyModule_AddFunctions(module, tables[i])) return -1;
  return 0;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "shardeal._core", .m_size = -1};
  if (_import_array() < 0) return NULL;
  PyObject *module = PyModule_Create(&definition);
  if (module && (add_constants(module) || add_functions(module) || shp_add_taker(module)))
    Py_CLEAR(module);
  return module;
}
