/* Traces: who got which samples in which step. Every rank holds the whole trace. */
#pragma once

#include "handles.h"

typedef struct id_list {
  int64_t count;
  int64_t *ids;
} id_list;

typedef struct traced_step {
  int64_t epoch, step;
  bool ends_epoch;
  id_list real[MAX_RANKS], filler[MAX_RANKS];
  struct traced_step *next;
} traced_step;

typedef struct trace {
  int ranks;
  int64_t count;
  traced_step *first, *last;
  shardeal_status status; /* the last that next gave */
} trace;

/* Collective. Adds a step, after checking the batch against the naive collate, and its totals and
 * its weight against what the ranks really got. */
void trace_batch(trace *steps, loader from, const shardeal_batch *batch);

/* Collective. Takes batches until `limit` of them, or until next gives none. */
#define TO_THE_END INT64_MAX
trace record(loader from, int64_t limit);

/* Collective. A whole run of a sampler, and the same by a plan. */
trace run_of(source from, const char *settings);
trace plan_of(source from, int ranks, const char *settings);

const traced_step *step_at(trace steps, int64_t run_step);
trace steps_between(trace steps, int64_t first, int64_t end);

/* The real samples in the order of steps, then of ranks. */
#define ALL_EPOCHS (-1)
id_list ids_of_step(const traced_step *step);
id_list ids_of_epoch(trace steps, int64_t epoch);

id_list ids_of_view(source from);
id_list id_range(int64_t first, int64_t count);
id_list sublist(id_list list, int64_t first, int64_t count);
id_list joined(id_list first, id_list second);
id_list sorted(id_list list);
bool same_lists(id_list a, id_list b);

#define assert_same_list(actual, expected) check_lists(__FILE__, __LINE__, actual, expected)
#define assert_same_set(actual, expected) assert_same_list(sorted(actual), sorted(expected))
void check_lists(const char *file, int line, id_list actual, id_list expected);

/* Each step holds the same samples; each rank gets the same samples in the same order. */
void assert_same_steps(trace actual, trace expected);
void assert_same_shares(trace actual, trace expected);
