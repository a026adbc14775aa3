/* Cuts a run into a run for each value of a field, which is the pass's last input.
 *
 * Such a run has the samples in which the value occurs. If the field lies on a level, it has only
 * those of their rows on that level that have the value. */
#pragma once

#include "statistics/pass.h"

#include <shardeal/statistics.h>

/* Starts out zeroed. */
typedef struct shd_groups {
  shardeal_values *values;
  int input_count, level_count;
  int level; /* of the field, in the view; SHD_NONE if the view has no rows to choose */
  struct shd_strand *strands; /* by input */
  shd_run_values *inputs;
  int64_t (*rows)[SHD_RUN];
  shd_id ids[SHD_RUN];
  shd_buffer numbers, ends, members;
} shd_groups;

/* Collective and agreed. Finds the values, by a pass over that field. */
shardeal_status shd_groups_open(shd_groups *groups, shardeal_dataset *view, const char *by,
                                const shd_input *inputs, int input_count, shardeal_error *error);
void shd_groups_free(shd_groups *groups);

/* `more` is NULL, or has an int64 for each row of the field's level. It takes the field's place in
 * the new runs. Groups are numbered as their values are. */
typedef shardeal_status (*shd_group_visit)(void *context, int64_t group, const shd_run *run,
                                           shardeal_error *error);
shardeal_status shd_groups_visit(shd_groups *groups, const shd_run *run, const shd_run_values *more,
                                 shd_group_visit visit, void *context, shardeal_error *error);
