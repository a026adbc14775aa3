/* What a format implements, and what the driver offers it.
 *
 * An importer cuts its input into chunks of whole samples, numbered from 0. The cuts depend on the
 * input and on `chunk_bytes` alone. Of P ranks, rank r reads the chunks r, r + P, r + 2P, ..., and
 * each round of P chunks is written in order. So the file is the same for any number of ranks.
 *
 * A format that knows its fields from the start fills the schema and the chunks itself. One whose
 * samples may differ gives columns, and leaves the fields to columns/. */
#pragma once

#include "import/chunk.h"
#include "import/import.h"

#include <shardeal/collective.h>

typedef struct import_strings {
  struct import_strings *next;
  const char *name;
  int64_t count;
  const char *items[];
} import_strings;

/* An attribute of a field that is one number. */
typedef struct import_number {
  int field;
  const char *name;
  double value;
  bool is_element; /* it is compared with the field's values, and so is cast with them */
} import_number;

typedef struct import_job {
  const import_request *request;
  const importer *format;
  MPI_Comm comm;
  int rank, ranks;
  int64_t chunk_bytes;     /* a chunk is about this large, or holds one sample */
  shardeal_schema *schema; /* empty, for `open` to fill. --cast and --cutoff come after it */
  import_strings *strings;
  import_buffer numbers; /* import_number, to be stored. The same on all ranks */
  import_buffer texts; /* the names of the keys whose text is left out, each with its terminator */
  double cutoff;       /* of the edges that are written, or 0 */
} import_job;

struct importer {
  const char *name;             /* for --from */
  const char *alias;            /* another name for it, or NULL */
  const char *summary;          /* for the help: what it reads, and which fields it makes */
  const import_option *options; /* its own. They end with {0} */

  /* Endings of names, separated by spaces; or NULL for none. */
  const char *endings; /* of its files */
  const char *beside;  /* of other formats' files that belong to it, such as a table of labels */

  /* NULL, or whether an input whose name tells nothing looks like this format. */
  bool (*recognises)(const char *path);

  /* NULL, or for a format that Python reads, its module in shardeal._readers. */
  const char *module;

  /* Bytes in the importer's state. The driver allocates it, zeroed. */
  size_t state_size;

  /* Surveys the inputs and fills job->schema, alike on all ranks. All ranks call it and the driver
   * agrees on the outcome, so it may fail locally once it has no collective call left to make. */
  shardeal_status (*open)(void *state, import_job *job, shardeal_error *error);

  /* Local. Puts the samples of chunk `number`, possibly none, into the empty `chunk`, and sets
   * *done to the fraction of the input that ends with it. SHARDEAL_END if there is no such chunk.
   * Numbers rise from call to call, but one comes again if chunk->continues was set. */
  shardeal_status (*read)(void *state, int64_t number, import_chunk *chunk, double *done,
                          shardeal_error *error);

  /* Local, or NULL. Also runs after `open` failed. */
  void (*close)(void *state);
};

/* Tells the user something. Only rank 0's calls count. */
__attribute__((format(printf, 2, 3))) void import_note(const import_job *job, const char *format,
                                                       ...);
void import_progress(const import_job *job, const char *stage, double fraction);

/* Copies a list of strings, such as a vocabulary, to be stored beside the samples. Only rank 0's
 * calls count. */
shardeal_status import_keep_strings(import_job *job, const char *name, const char *const *strings,
                                    int64_t count, shardeal_error *error);

/* Local. Unless `status` is a failure already, that of the request's `poll`. */
shardeal_status import_poll(const import_request *request, shardeal_status status,
                            shardeal_error *error);

/* Collective. shardeal_agree and shardeal_reduce, among the job's ranks and with its time-out. */
shardeal_status import_agree(const import_job *job, shardeal_status status, shardeal_error *error);
shardeal_status import_reduce(const import_job *job, shardeal_status status, int64_t *words,
                              int64_t count, shardeal_reduction reduction, shardeal_error *error);

/* Collective. Fails unless all ranks found the same value, such as the size of the input. */
shardeal_status import_check_same(const import_job *job, int64_t value, shardeal_error *error);

/* The failure of an input without samples. */
shardeal_status import_fail_empty(const import_job *job, shardeal_error *error);

/* For the driver. A job that failed to start must be freed too. */
shardeal_status import_job_start(import_job *job, MPI_Comm comm, const import_request *request,
                                 shardeal_error *error);
void import_job_free(import_job *job);
