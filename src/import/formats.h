/* The formats that can be packed. */
#ifndef IMPORT_FORMATS_H
#define IMPORT_FORMATS_H

#include "import/importer.h"

extern const importer import_hdf5, import_tu, import_xyz, import_conll, import_csv;

/* The importer of a request, which must give none of the other formats' options. */
shardeal_status import_find_format(const import_request *request, const importer **format,
                                   shardeal_error *error);

#endif
