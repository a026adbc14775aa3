/* The formats that Python's libraries read. */
#pragma once

#include "import/columns/passes.h"
#include "import/formats/child.h"

/* A reader cuts the files into inputs, and those into parts, which are numbered through. */
typedef struct python_reader {
  child child;
  column_passes passes;
  int64_t inputs;
  int64_t *ends, *outlined; /* by input: the part after its last, and whether it has an outline */
} python_reader;

shardeal_status python_open(void *state, import_job *job, shardeal_error *error);
shardeal_status python_read(void *state, int64_t number, import_chunk *chunk, double *done,
                            shardeal_error *error);
void python_close(void *state);

/* For a format's row. */
#define PYTHON_MODULE(name)                                                                        \
  .module = (name), .state_size = sizeof(python_reader), .open = python_open, .read = python_read, \
  .close = python_close
