/* Putting rows into a draft. With several ranks, each writes its own through MPI-IO. */
#pragma once

#include "hdf5/columns.h"
#include "hdf5/draft.h"

/* Starts out zeroed. */
typedef struct shd_output {
  shd_team *team; /* NULL if this rank writes alone */
  const shd_draft *draft;
  shd_columns *layout;
  bool is_final;
  hid_t file, transfer;
  hid_t *arrays; /* by column; NULL unless the output is open */
} shd_output;

/* One column's part in a write. */
typedef struct shd_addition {
  int64_t total;         /* rows from all ranks */
  int64_t most;          /* rows from one rank */
  int64_t before, count; /* rows from lower ranks, and from this one */
  const void *values;
} shd_addition;

/* With a team all of these are collective and agreed. */

/* Lays the draft out, as shd_columns_create does. Close the output whatever the outcome. */
shardeal_status shd_output_open(shd_team *team, const shd_draft *draft, shd_columns *layout,
                                bool is_final, shd_output *output, shardeal_error *error);

/* Adds rows at the end of every column. */
shardeal_status shd_output_write(shd_output *output, const shd_addition *additions,
                                 shardeal_error *error);

shardeal_status shd_output_close(shd_output *output, shardeal_status status, shardeal_error *error);

/* Local. Opens a draft that no rank has open, with room for `bytes` more; and closes it. */
shardeal_status shd_output_reopen(const shd_draft *draft, int64_t bytes, hid_t *file,
                                  shardeal_error *error);
shardeal_status shd_output_close_file(hid_t file, shardeal_status status, shardeal_error *error);
