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

static shp_export *exports;

void shp_add_export(shp_export *entry) {
  entry->next = exports;
  exports = entry;
}

static int add_functions(PyObject *module) {
  for (shp_export *entry = exports; entry; entry = entry->next)
    if (PyModule_AddFunctions(module, entry->definitions)) return -1;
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
