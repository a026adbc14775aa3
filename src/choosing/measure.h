/* A measure gives each sample a row of bytes. All that this folder chooses by is one. */
#pragma once

#include "statistics/pass.h"

typedef struct shd_measure {
  const shd_input *inputs;
  int input_count;
  size_t size; /* of a row */
  /* Writes a row for each sample of the run. */
  shardeal_status (*take)(void *context, const shd_run *run, void *rows, shardeal_error *error);
  void *context;
} shd_measure;

/* Collective and agreed. One pass. Gives the rows in the view's order; a rank that has no use for
 * them passes NULL. */
shardeal_status shd_measure_view(shardeal_dataset *dataset, shardeal_status status,
                                 const shd_measure *measure, void *rows, shardeal_error *error);

/* The same for the values of a per-sample field. */
shardeal_status shd_read_column(shardeal_dataset *dataset, shardeal_status status,
                                const shd_whereabouts *field, void *values, shardeal_error *error);

/* Collective and agreed. Makes a table with `size` bytes for each place of the view, and returns it
 * if this rank has to fill it in. */
void *shd_view_table_open(shardeal_dataset *dataset, size_t size, shd_region *table,
                          shardeal_status *status, shardeal_error *error);

/* Local. As shd_input_find, but a role's name that no field has stands for the field that fills the
 * role. A gradient is then read with its sign turned. */
shardeal_status shd_input_find_or_role(const shardeal_dataset *dataset, const char *name,
                                       shd_input *input, shardeal_error *error);

/* Local. A run's values of an input as `type`, perhaps in `room`. It treats `status` as
 * shd_allocate does. */
const void *shd_run_values_as(const shd_run_values *run, const shd_input *input, shardeal_type type,
                              shd_buffer *room, shardeal_status *status, shardeal_error *error);
