/* A Python process that reads or writes for one rank. It has no MPI, and its libraries can't crash
 * the job. The __main__.py of _readers or of _exports is the other end. */
#pragma once

#include "import/importer.h"

#include <sys/types.h>

/* It starts out zeroed. */
typedef struct child {
  const char *input, *refusal, *python; /* for messages */
  const char *output;                   /* likewise, if it writes */
  pid_t process;
  int requests, answers, log; /* descriptors, if `python` is set; -1 for none */
} child;

/* Stop it also after a failure. */
shardeal_status child_start(child *self, const import_request *request, shardeal_error *error);
shardeal_status child_start_writing(child *self, const char *output, shardeal_error *error);
void child_stop(child *self);

/* A request is words in pairs: a kind, and a value. This treats `status` as import_allocate does.
 */
void child_add_pair(import_buffer *words, const char *kind, const char *value,
                    shardeal_status *status, shardeal_error *error);

shardeal_status child_send(child *self, const import_buffer *bytes, shardeal_error *error);

/* An answer is a number and some bytes, or a failure. */
shardeal_status child_receive(child *self, int64_t *number, import_buffer *bytes,
                              shardeal_error *error);
