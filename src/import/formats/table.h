/* The formats that can be packed. */
#ifndef IMPORT_FORMATS_TABLE_H
#define IMPORT_FORMATS_TABLE_H

#include "import/importer.h"

/* They end with NULL. */
extern const importer *const import_formats[];

/* NULL if there is none. */
const importer *import_format_named(const char *name);

bool import_has_option(const importer *format, const char *name);

#endif
