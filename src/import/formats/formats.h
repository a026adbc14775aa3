/* Which format the inputs have. They have one, or are refused with what they hold.
 *
 *   table    the formats
 *   listing  the inputs' files, and the format of each
 *   formats  the one format of all
 *   python   the formats that Python's libraries read, in a child */
#pragma once

#include "import/formats/table.h"

#include <shardeal/dataset.h>

/* Collective. Unless some rank passes a failure, sets the importer of a request, which must give
 * none of the other formats' options. request->files gets pairs of words: "input" and an input,
 * "path" and a file of that format, "other" and any other file. */
shardeal_status import_find_format(MPI_Comm comm, shardeal_status status, import_request *request,
                                   const importer **format, shardeal_error *error);

/* Collective. Opens the request's files, which are HDF5, with its options. */
shardeal_status import_open_files(MPI_Comm comm, const import_request *request,
                                  shardeal_dataset **dataset, shardeal_error *error);

/* Local. Whether a file is for the library alone, and no other format that is kept in HDF5. */
bool import_is_plain_hdf5(const char *path);
