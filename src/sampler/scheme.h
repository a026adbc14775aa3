/* A scheme is the planner's rules for one run on one data set, and the tables that they point to.
 * Samplers and plans make theirs the same way, which is why their traces are the same. */
#ifndef SHD_SCHEME_H
#define SHD_SCHEME_H

#include "plan/state.h"
#include "store/dataset.h"

/* Starts out zeroed. A stream's has no data set, and of the rules only the sizes and limits. */
typedef struct shd_scheme {
  shardeal_options *options;
  const shd_settings *settings;
  shardeal_dataset *view;    /* with the run's fields and samples */
  shardeal_dataset *ordered; /* the same, by ascending id where the order needs that */
  shd_rules rules;
  double cost_unit; /* what a cost of 1 in the table stands for */
  shd_region costs, weight_sums;
  int64_t *runs; /* the strata or the lanes */
  uint64_t weights_hash, mix_hash, lanes_hash;
} shd_scheme;

/* All of these but the last three are collective and agreed. */

/* Copies the options, compares them across ranks, and sets the seed and the limits of the run. */
shardeal_status shd_scheme_begin(shd_scheme *scheme, shd_team *job, shardeal_status status,
                                 const shardeal_options *options, bool is_stream,
                                 shardeal_error *error);

/* Completes the rules for `ranks` ranks, and resumes from the option `state`. */
shardeal_status shd_scheme_bind(shd_scheme *scheme, shardeal_dataset *dataset, int ranks,
                                shardeal_error *error);

/* The parts of binding that make tables. */
shardeal_status shd_scheme_set_order(shd_scheme *scheme, shardeal_error *error);
shardeal_status shd_scheme_set_work(shd_scheme *scheme, shardeal_error *error);

/* The state of the run when it stands at `cursor`. */
shd_state shd_scheme_state(const shd_scheme *scheme, const shd_rules *rules, shd_cursor cursor);

/* The rules for going on from a saved state. The scheme doesn't change. */
shardeal_status shd_scheme_resume(const shd_scheme *scheme, const void *bytes, size_t size,
                                  shd_rules *rules, shardeal_error *error);

void shd_scheme_free(shd_scheme *scheme);

#endif
