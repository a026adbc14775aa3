/* A request to pack, as Python makes it. */
#pragma once

#include "extension.h"

#include "import/import.h"

typedef struct shp_request {
  import_request request;
  import_buffer notes; /* each with its terminator */
} shp_request;

/* For a zeroed one, which becomes the request's `note_context`. */
import_request *shp_request_start(shp_request *self);

/* Leaves the call, frees what the request has, and gives its notes as bytes. An exception that is
 * set already stands for the failure. */
PyObject *shp_request_end(shp_request *self, shp_call *call, shardeal_status status);

/* For "O&", from a tuple of names and values in turn. Free the items with PyMem_Free. */
int shp_to_settings(PyObject *words, void *settings);

/* Collective, and without the GIL. As import_open, with a bar and with room for Ctrl-C. */
shardeal_status shp_request_open(MPI_Comm comm, import_request *request, shardeal_dataset **dataset,
                                 shardeal_error *error);
