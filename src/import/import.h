/* Packing other people's formats into a data set: what the command asks for, and gets back. */
#pragma once

#include "import/buffer.h"
#include "import/options.h"

#include <mpi.h>
#include <shardeal/options.h>
#include <shardeal/schema.h>

/* Paths of files or folders. */
typedef struct import_list {
  const char *const *items;
  int count;
} import_list;

/* Options are NULL, 0 or empty unless the user gave them. */
typedef struct import_request {
  import_list inputs;
  const char *output;
  const char *format;               /* --from */
  const char *cast, *roles, *units; /* as the options of `pack` */
  const char *given_units;          /* what fields are measured in: "pos=bohr" */
  double cutoff;
  bool drops_edges; /* --cutoff none */
  bool keeps_text;  /* the categories were not named by the user, and some may not be stored */
  bool is_by_rank;  /* each rank has samples of its own, which can't all be the same */
  int gzip;
  int64_t chunk_bytes;
  import_settings settings;        /* for the format's own options; any others are passed over */
  const shardeal_options *options; /* for `timeout` */
  const char *const *python;       /* the command that runs shardeal._readers. It ends with NULL */
  import_buffer files;             /* what import_find_format has found; the caller frees it */
  shardeal_error refusal; /* from the same: why HDF5 files don't open as they are; else empty */

  /* Runs now and then on every rank. A failure, such as an interrupt, ends the call on all. */
  shardeal_status (*poll)(shardeal_error *error);

  /* These run on rank 0, and may be NULL. A fraction runs from 0 to 1 in each stage. */
  void (*note)(void *context, const char *text);
  shardeal_progress progress;
  void *note_context, *progress_context;
} import_request;

typedef struct import_result {
  shardeal_schema *schema; /* as written; the caller destroys it */
  int64_t samples;
  int64_t rows[SHARDEAL_MAX_LEVELS];
} import_result;

typedef struct importer importer;

/* Collective; the request and the format must match. Writes the output, in place of any file. */
shardeal_status import_pack(MPI_Comm comm, const import_request *request, const importer *format,
                            import_result *result, shardeal_error *error);

/* The same, as if --category named each key that has text. That takes one more look at the input.
 */
shardeal_status import_pack_with_text(MPI_Comm comm, const import_request *request,
                                      const importer *format, import_result *result,
                                      shardeal_error *error);
