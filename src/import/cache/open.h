/* Opening whatever can be packed. */
#pragma once

#include "import/import.h"

#include <shardeal/dataset.h>

/* Collective; the request must match. HDF5 files are opened as they are, with the request's
 * options. Other inputs are packed into the cache, unless they are there already, and so is HDF5 if
 * the request has settings, all of which must be the formats'. *is_packed says which it was. */
shardeal_status import_open(MPI_Comm comm, const import_request *request,
                            shardeal_dataset **dataset, bool *is_packed, shardeal_error *error);
