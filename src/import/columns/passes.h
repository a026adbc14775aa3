/* The two passes over tables that come encoded. Until the survey has ended they wait on disk,
 * beside the output, so that an input is decoded only once. The file has no name, so nothing is
 * left of it however the job ends. */
#pragma once

#include "import/columns/fields.h"

/* Set the first four, and what the survey needs, and zero the rest. */
typedef struct column_passes {
  /* Sets `bytes` to the next table of a part, and *continues if another follows. SHARDEAL_END if
   * there is no such part. Of P ranks, rank r has the parts r, r + P, r + 2P, and so on. */
  shardeal_status (*read)(void *context, int64_t part, import_buffer *bytes, bool *continues,
                          shardeal_error *error);
  /* NULL, or whether the survey has an outline of a part. It is then read in the second pass. */
  bool (*is_outlined)(void *context, int64_t part);
  void *context;
  int64_t parts; /* for the progress, if they are known */

  column_fields fields;
  const import_job *job;
  int64_t rounds;
  int spool;              /* its descriptor plus 1 */
  int64_t spooled, taken; /* bytes */
  import_buffer bytes, room;
} column_passes;

void column_passes_close(column_passes *passes);

/* Surveys the table in passes->bytes, such as an outline, and doesn't keep it. */
shardeal_status column_passes_look(column_passes *passes, shardeal_error *error);

/* Collective. The first pass, which ends by filling the job's schema. */
shardeal_status column_passes_survey(column_passes *passes, import_job *job, shardeal_error *error);

/* The second pass, as an importer's `read`. */
shardeal_status column_passes_read(column_passes *passes, int64_t part, import_chunk *chunk,
                                   double *done, shardeal_error *error);
