/* The groups of all the input files, in order, with one of them open at a time. */
#pragma once

#include "import/hdf5/group.h"
#include "import/hdf5/paths.h"
#include "import/importer.h"
#include "import/text/files.h"

#define H5IN_ENDINGS ".h5 .hdf5 .hdf .he5 .h5ad .nc .nc4"

/* Starts out zeroed. */
typedef struct h5in_inputs {
  text_files found;    /* the inputs, and what their folders hold */
  import_buffer paths; /* of those that aren't left out */
  import_list files;   /* the same */
  h5in_mapping mapping;
  h5in_paths groups;
  int64_t *ends; /* by file: the number after its last group's */

  int file_number;
  hid_t file;
  int64_t group_number;
  h5in_group group;
} h5in_inputs;

/* Finds the files and their groups. A file without any is left out, with a note. */
shardeal_status h5in_inputs_list(h5in_inputs *inputs, const import_job *job, shardeal_error *error);

/* Makes `group` the one with this number. */
shardeal_status h5in_inputs_visit(h5in_inputs *inputs, int64_t number, shardeal_error *error);

/* Starts the message of a failure with the file and the group that were visited last. */
shardeal_status h5in_inputs_blame(const h5in_inputs *inputs, shardeal_status status,
                                  shardeal_error *error);

void h5in_inputs_close(h5in_inputs *inputs);
