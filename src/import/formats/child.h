/* A Python process that reads for one rank. It has no MPI, and its libraries can't crash the job.
 * _readers/__main__.py is the other end. */
#ifndef IMPORT_FORMATS_CHILD_H
#define IMPORT_FORMATS_CHILD_H

#include "import/importer.h"

#include <sys/types.h>

/* It starts out zeroed. */
typedef struct child {
  const import_job *job;
  const char *python;
  pid_t process;
  int requests, answers, log; /* descriptors, if `python` is set; -1 for none */
} child;

/* Stop it also after a failure. */
shardeal_status child_start(child *self, const import_job *job, shardeal_error *error);
void child_stop(child *self);

shardeal_status child_send(child *self, const import_buffer *bytes, shardeal_error *error);

/* An answer is a number and some bytes, or a failure. */
shardeal_status child_receive(child *self, int64_t *number, import_buffer *bytes,
                              shardeal_error *error);

#endif
