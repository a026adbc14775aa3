/* The planner alone: the order's ids, and one rank's part of a step in a large job. */
#include "clock.h"
#include "sampling.h"

#include <stdio.h>

#define LARGE_BATCH "4096"
#define PLANS 3

typedef struct planner {
  shardeal_plan *plan;
  int ranks;
  bool counts_ids;
} planner;

static shardeal_status time_plan(void *context, bench_trial *trial, shardeal_error *error) {
  const planner *subject = context;
  double started = cli_now();
  for (int64_t step = 0; step < trial->steps; step++) {
    const shardeal_share *share;
    shardeal_status status = shardeal_plan_next(subject->plan, error);
    if (!status) status = shardeal_plan_share(subject->plan, subject->ranks / 2, &share, error);
    if (status) return status;
    trial->amount += subject->counts_ids ? (double)share->samples : 1;
  }
  trial->seconds = cli_now() - started;
  return SHARDEAL_OK;
}

static shardeal_status open_plans(const bench_session *session, planner *planners, int count,
                                  shardeal_error *error) {
  const bench_settings settings[PLANS] = {
      {{{"cost", NULL},
        {"batch-size", LARGE_BATCH},
        {"global-batch", NULL},
        {"schedule", NULL},
        {"max-rows", NULL}}},
      {{{"cost", NULL}}},
      {{{NULL, NULL}}},
  };
  shardeal_dataset *dataset = NULL;
  shardeal_status status = bench_open_dataset(session, MPI_COMM_SELF, NULL, &dataset, error);
  for (int i = 0; !status && i < count; i++) {
    shardeal_options *options = NULL;
    status = bench_options(session, &settings[i], &options, error);
    if (!status)
      status = shardeal_plan_open(dataset, options, planners[i].ranks, &planners[i].plan, error);
    shardeal_options_destroy(options);
  }
  shardeal_dataset_close(dataset);
  return status;
}

shardeal_status bench_plan(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_PLAN]) return SHARDEAL_OK;
  int ranks = (int)session->plan_ranks;
  planner planners[PLANS] = {{.ranks = 1, .counts_ids = true}, {.ranks = ranks}, {.ranks = ranks}};
  char plain[48], costed[48];
  snprintf(plain, sizeof plain, "rank of %d", ranks);
  snprintf(costed, sizeof costed, "rank of %d, by cost", ranks);
  bench_case cases[PLANS] = {
      {"order", time_plan, &planners[0], .unit = BENCH_SAMPLES},
      {plain, time_plan, &planners[1], .unit = BENCH_STEPS},
      {costed, time_plan, &planners[2], .unit = BENCH_STEPS},
  };
  int count = shardeal_options_get(session->call->options, "cost") ? PLANS : PLANS - 1;
  shardeal_status status = SHARDEAL_OK;
  if (session->call->rank == 0) status = open_plans(session, planners, count, error);
  status = cli_agree(session->call, status, error);
  if (!status) status = bench_compare(session, cases, count, error);
  for (int i = 0; i < count; i++) shardeal_plan_close(planners[i].plan);
  return status;
}
