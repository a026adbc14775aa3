/* The formats that can be packed. */
#pragma once

#include "import/importer.h"

/* Those that need no Python; and all, which end with NULL. */
extern const importer import_hdf5, import_tu, import_xyz, import_conll, import_csv;
extern const importer *const import_formats[];

/* NULL if there is none. */
const importer *import_format_named(const char *name);

bool import_has_option(const importer *format, const char *name);
