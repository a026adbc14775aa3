/* The formats that can be packed. */
#ifndef IMPORT_FORMATS_H
#define IMPORT_FORMATS_H

#include "import/importer.h"

/* They end with NULL. */
extern const importer *const import_formats[];

/* The importer of a request, which must give none of the other formats' options. */
shardeal_status import_find_format(const import_request *request, const importer **format,
                                   shardeal_error *error);

#endif
