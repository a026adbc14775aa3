/* A setup is all that is settled about a run when it is opened: the planner's rules, the tables
 * that they point to, the delivered schema and the recipe. Samplers and plans make theirs the same
 * way, which is why their traces are the same. */
#pragma once

#include "base/settings.h"
#include "batch/recipe.h"
#include "cluster/team.h"
#include "dataset/dataset.h"
#include "plan/state.h"

#include <shardeal/sampler.h>

/* Starts out zeroed. A stream's has no data set, and of the rules only the sizes and limits. */
typedef struct shd_setup {
  shardeal_options *options;
  const shd_settings *settings;
  shardeal_dataset *view;    /* with the run's fields and samples */
  shardeal_dataset *ordered; /* the same, by ascending id where the order needs that */
  shd_cluster *cluster;      /* the data set's */
  shd_labels *labels;        /* by field of the view, if any were surveyed */
  shd_delivered delivered;
  const int32_t *row_counts[SHARDEAL_MAX_LEVELS]; /* by delivered level and id, once asked for */
  struct shd_row_lookup *lookup;                  /* under as-rank */
  shd_recipe recipe;
  shd_digest digest;
  shd_rules rules;
  int64_t prefetch;           /* the option's; without it, less where memory is short */
  bool prepares_model_arrays; /* see shardeal/models.h */
  double cost_unit;           /* what a cost of 1 in the table stands for */
  shd_region costs, weight_sums;
  int64_t *runs; /* the strata or the lanes */
  uint64_t weights_hash, mix_hash, lanes_hash;
} shd_setup;

/* setup.c. The first two are collective and agreed. */

/* Copies the options, compares them across ranks, and sets the seed and the limits of the run. */
shardeal_status shd_setup_begin(shd_setup *setup, shd_team *job, shardeal_status status,
                                const shardeal_options *options, bool is_stream,
                                shardeal_error *error);

/* Completes the rules for `ranks` ranks, makes the recipe, and resumes from the option `state`.
 * In the rules, a group of replicas is one rank. */
shardeal_status shd_setup_bind(shd_setup *setup, shardeal_dataset *dataset, int ranks,
                               shardeal_error *error);

/* Local. Makes the delivered schema and the recipe, in place of any earlier ones. */
shardeal_status shd_setup_describe(shd_setup *setup, shd_origin origin, shardeal_error *error);

/* The state of the run when it stands at `cursor`. */
shd_state shd_setup_state(const shd_setup *setup, const shd_rules *rules, shd_cursor cursor);

/* The rules for going on from a saved state. The setup doesn't change. */
shardeal_status shd_setup_resume(const shd_setup *setup, const void *bytes, size_t size,
                                 shd_rules *rules, shardeal_error *error);

void shd_setup_free(shd_setup *setup);

/* The rest is collective and agreed. */

/* rule_tables.c: the parts of binding that make tables. */
shardeal_status shd_setup_order(shd_setup *setup, shardeal_error *error);
shardeal_status shd_setup_work(shd_setup *setup, shardeal_error *error);

/* row_counts.c. The rows of the view's samples, by id: on a delivered level, or else on any stored
 * one. The second can count the whole data set instead. */
shardeal_status shd_setup_row_counts(shd_setup *setup, const char *level, const int32_t **counts,
                                     shardeal_error *error);
shardeal_status shd_setup_count(shd_setup *setup, const shd_view *view, const char *level,
                                const int32_t **counts, shardeal_error *error);
/* Fills in all of setup->row_counts. */
shardeal_status shd_setup_all_row_counts(shd_setup *setup, shardeal_error *error);

/* lookup.c. Local. Lets batches find the rows of other ranks' samples. */
shardeal_status shd_setup_open_lookup(shd_setup *setup, shardeal_error *error);

/* labels.c. Surveys the labels that derivations have asked for, and describes the samples anew. */
shardeal_status shd_setup_labels(shd_setup *setup, shardeal_error *error);
/* Numbers the values of all ranks in `remap`, those of the lowest rank first. */
shardeal_status shd_unite_remaps(shd_team *job, shardeal_status status, const shd_remap *own,
                                 shd_remap *remap, shardeal_error *error);

/* rounding.c. Notes the fields that a bare cast to float32 rounds much. */
shardeal_status shd_setup_note_rounding(shd_setup *setup, shardeal_error *error);

/* combination.c */
shardeal_status shd_check_combination(const shd_settings *settings, bool is_stream,
                                      shardeal_error *error);

static inline bool shd_draws_with_replacement(const shd_settings *settings) {
  return settings->replace || settings->weights || settings->mix.count;
}

/* A sampler without a size takes no steps, so its state needs no digest. */
static inline bool shd_only_fetches(const shd_settings *settings) {
  return settings->batch_size == SHD_UNSET && settings->global_batch == SHD_UNSET &&
         !settings->schedule.count && !settings->schedule_callback && !shd_has_budget(settings);
}

/* state_file.c */
typedef struct shd_state_file {
  bool exists;
  size_t size;
  unsigned char bytes[SHARDEAL_MAX_STATE_SIZE];
} shd_state_file;

/* Collective and agreed. Rank 0 reads it for all. */
shardeal_status shd_state_file_read(shd_team *team, shardeal_status status, const char *path,
                                    bool must_exist, shd_state_file *file, shardeal_error *error);

/* Local. A crash at any moment leaves the old file or the new one. */
shardeal_status shd_state_file_write(const char *path, const void *bytes, size_t size,
                                     shardeal_error *error);

/* Local. Finds out now, and not when the job is being stopped, that the file can't be written. */
shardeal_status shd_state_file_check(const char *path, shardeal_error *error);
