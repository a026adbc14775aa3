/* The planner maps a cursor to a step, and a step to each rank's samples. */
#pragma once

#include "plan/packing.h"
#include "plan/sizes.h"

/* Where a run stands. It is all that changes, and so all that a saved state has to restore. */
typedef struct shd_cursor {
  int64_t epoch;
  shd_position position;
  int64_t step, run_step;
} shd_cursor;

/* Everything that decides who gets which sample. Any number of planners can share it. */
typedef struct shd_rules {
  shd_order order;
  int ranks;
  shd_sizes sizes;
  shd_budget budget;
  shd_regrouping regrouping;
  const int32_t *costs; /* by id, or NULL */
  bool fills_empty;
  int64_t epochs, steps;
  shd_cursor origin; /* where the run started or resumed. Steps before it had unknown sizes */
} shd_rules;

typedef struct shd_step {
  shd_cursor at, next;
  int64_t samples, filler; /* over all ranks */
  shd_position end;        /* it covers the positions from at.position to here */
} shd_step;

/* One rank's part of a step. The planner deals it, a feed finds its records, and it is then derived
 * and collated. */
typedef struct shd_share {
  int64_t count, filler; /* the filler comes last, and is part of the count */
  const shd_id *ids;
  const shd_position *positions; /* in the order itself, before any regrouping */
  int64_t cost;

  const char *const *records; /* with windows, a sample has several: see base/offsets.h */
  int64_t upcoming;           /* how many more samples follow, for later steps */
  uint64_t seed;              /* these three decide what is random in its batch */
  int64_t epoch, step;
  const int32_t *const *counted; /* by level and id: the rows that the plan went by; or NULL */
} shd_share;

/* Cursors that a planner has walked past, in rising order, so that finding a step doesn't start
 * from the beginning each time. They thin out as they grow many. */
typedef struct shd_landmarks {
  shd_buffer cursors;
  int64_t count, passed;
  int thinnings;
  shd_cursor latest; /* where the last walk ended */
} shd_landmarks;

/* Zeroed but for the rules at the start. It belongs to one thread. */
typedef struct shd_planner {
  const shd_rules *rules;
  shd_step step;
  shd_lineup lineup; /* see shd_lineup_of */
  shd_packing packing;
  int balanced_group; /* the last one in this step, from 1; 0 for none */
  shd_buffer group, rank_of, sorting, share;
  shd_landmarks landmarks[2]; /* without and with an exact run_step */
} shd_planner;

/* It can be used again afterwards, and must be freed when its rules change. */
void shd_planner_free(shd_planner *planner);

static inline shd_lineup *shd_lineup_of(shd_planner *planner) {
  planner->lineup.order = &planner->rules->order;
  planner->lineup.budget = &planner->rules->budget;
  planner->lineup.regrouping = &planner->rules->regrouping;
  return &planner->lineup;
}

static inline bool shd_run_is_over(const shd_rules *rules, shd_cursor cursor) {
  return cursor.epoch >= rules->epochs || cursor.run_step >= rules->steps;
}

static inline bool shd_step_ends_epoch(const shd_step *step) {
  return step->next.epoch != step->at.epoch;
}

/* Sets planner->step. The cursor is a step's `next`, or has been settled. */
shardeal_status shd_plan_step(shd_planner *planner, shd_cursor cursor, shardeal_error *error);

/* Deals planner->step. The share is valid until the next call. */
shardeal_status shd_plan_share(shd_planner *planner, int rank, shd_share *share,
                               shardeal_error *error);

/* Once this rank's share is dealt: lists the real samples of all the others, in any order. */
shardeal_status shd_plan_others(shd_planner *planner, int rank, shd_id *ids, int64_t *count,
                                shardeal_error *error);

/* Moves a cursor that was saved under other sizes to the next epoch, if its own has no step left.
 */
shardeal_status shd_settle(shd_planner *planner, shd_cursor *cursor, shardeal_error *error);

/* The cursor of a step, found without making any ids, except under a budget. There an exact
 * run_step costs a scan, once, of all epochs since `known`, a cursor of this run; with NULL it is
 * not worked out. */
shardeal_status shd_locate(shd_planner *planner, const shd_cursor *known, int64_t epoch,
                           int64_t step, shd_cursor *cursor, shardeal_error *error);

shardeal_status shd_count_steps(shd_planner *planner, int64_t epoch, int64_t *steps,
                                shardeal_error *error);

/* Own real samples x ranks / the step's real samples. */
static inline double shd_weight(int64_t own, int ranks, int64_t all) {
  return all > 0 ? (double)own * ranks / (double)all : 0;
}
