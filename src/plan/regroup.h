/* The option regroup: a permutation of the order's positions within each *run* of them, so that
 * neighbours make full batches. What it gives is a promise to users, like the order itself. */
#pragma once

#include "plan/budget.h"

#define SHD_LARGEST_GROUP ((int64_t)1 << 30)

/* Where runs lie in an epoch. With a fixed size a *group* is one step's samples, and groups and
 * runs are counted from `base`. Under a budget a group is one rank's batch, and `group` is 1. No
 * run crosses `cut`, or the bound of a window of the block shuffle. */
typedef struct shd_grid {
  int64_t group;
  shd_position base, cut;
  bool ignores_pad; /* the groups are cut by shd_budget_without_pad */
} shd_grid;

typedef struct shd_regrouping {
  int64_t run;            /* N; 0 for no regrouping */
  const int32_t *lengths; /* by id, to sort by; NULL to fill gaps */
  uint64_t key;           /* a hash of what the groups depend on, but for the grid */
  /* The key of a grid that `ignores_pad`. A state may have it: earlier releases cut groups so. */
  uint64_t key_without_pad;
  int64_t group;
  /* A run that resumes with another size has to finish what was regrouped for the old one. So in
   * that epoch the grid `before` holds up to `turn`, and `after` from there on. */
  int64_t epoch; /* -1 if there is none */
  shd_position turn;
  shd_grid before, after;
} shd_regrouping;

shd_grid shd_grid_at(const shd_regrouping *regrouping, int64_t epoch, shd_position position);

/* Goes on from a position that was reached under the grid `saved`. */
void shd_regrouping_resume(shd_regrouping *regrouping, const shd_order *order, int64_t epoch,
                           shd_position position, shd_grid saved);

/* The order as the planner reads it. It keeps the two latest runs, and starts out zeroed. */
typedef struct shd_lineup {
  const shd_order *order;
  const shd_budget *budget;
  const shd_regrouping *regrouping;
  struct shd_regrouped_run {
    int64_t epoch;
    shd_position first, end;
    shd_buffer ids, sources; /* by offset in the order's own run, and for each new offset its old */
  } runs[2];
  shd_buffer scratch;
} shd_lineup;

/* Gives the ids at the positions, and replaces those by the positions that the samples have in the
 * order itself. `opens_group` may be NULL; it is set only under a budget. */
shardeal_status shd_line_up(shd_lineup *lineup, int64_t epoch, shd_position *positions, shd_id *ids,
                            bool *opens_group, int64_t count, shardeal_error *error);
void shd_lineup_free(shd_lineup *lineup);
