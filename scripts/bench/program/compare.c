#include "bench.h"
#include "signals.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct contest {
  const bench_session *session;
  const bench_case *cases;
  int count;
  int64_t trials;
  int64_t steps[BENCH_MOST_CASES];
  double rates[BENCH_MOST_CASES][BENCH_MOST_REPEATS];
} contest;

/* Leaves the amount of all ranks, and the time of the slowest, in *trial. */
static shardeal_status run_trial(contest *all, int number, bench_trial *trial,
                                 shardeal_error *error) {
  const bench_case *entry = &all->cases[number];
  const cli_call *call = all->session->call;
  *trial = (bench_trial){.session = all->session,
                         .comm = entry->on_all_ranks ? call->comm : MPI_COMM_SELF,
                         .steps = all->steps[number],
                         .seed = all->trials++};
  bench_pin(&all->session->cores, entry->cpus ? entry->cpus : 1);
  shardeal_status status = SHARDEAL_OK;
  if (entry->on_all_ranks || call->rank == 0) status = entry->time(entry->context, trial, error);
  if (!status && cli_was_signalled())
    status = shardeal_fail(error, SHARDEAL_ERROR_CALLBACK, "interrupted by a signal");
  status = cli_agree(call, status, error);
  if (status) return status;
  status = cli_reduce(call, status, &trial->amount, 1, SHARDEAL_SUM, error);
  status = cli_reduce(call, status, &trial->seconds, 1, SHARDEAL_MAX, error);
  trial->seconds = fmax(trial->seconds, 1e-9);
  return status;
}

/* Warms a case up, and finds how many steps fill a repeat's time. */
static shardeal_status calibrate(contest *all, int number, shardeal_error *error) {
  double wanted = all->session->seconds;
  int64_t *steps = &all->steps[number];
  for (*steps = 1;; *steps *= 4) {
    bench_trial trial;
    shardeal_status status = run_trial(all, number, &trial, error);
    if (status || all->cases[number].is_one_pass) return status;
    /* A few steps say little: they may all come from what was fetched ahead. */
    if (trial.seconds < (*steps < 16 ? wanted : wanted / 4)) continue;
    *steps = (int64_t)ceil((double)*steps * wanted / trial.seconds);
    return SHARDEAL_OK;
  }
}

static int by_value(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

/* The median over the repeats of a case's rate, or of its ratio to the case `baseline`. */
static double median(const contest *all, int number, int baseline) {
  double values[BENCH_MOST_REPEATS];
  size_t count = (size_t)all->session->repeats;
  for (size_t i = 0; i < count; i++)
    values[i] = all->rates[number][i] / (baseline < 0 ? 1 : all->rates[baseline][i]);
  qsort(values, count, sizeof *values, by_value);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static json_t *ratios_of(const contest *all, int number) {
  json_t *ratios = json_object();
  const char *const *baselines = all->cases[number].baselines;
  for (int i = 0; i < BENCH_MOST_BASELINES && baselines[i]; i++)
    for (int other = 0; other < all->count; other++)
      if (strcmp(all->cases[other].name, baselines[i]) == 0)
        json_object_set_new(ratios, baselines[i], json_real(median(all, number, other)));
  return ratios;
}

static json_t *as_json(const contest *all, int number) {
  static const char *const units[] = {"samples/s", "bytes/s", "steps/s", "share"};
  const bench_session *session = all->session;
  json_t *repeats = json_array();
  for (int i = 0; i < session->repeats; i++)
    json_array_append_new(repeats, json_real(all->rates[number][i]));
  // clang-format off
  return json_pack("{so sI sI ss sf ss so so}",
      "data", cli_json_string(session->name),
      "samples", (json_int_t)session->samples,
      "bytes", (json_int_t)session->bytes,
      "case", all->cases[number].name,
      "median", median(all, number, -1),
      "unit", units[all->cases[number].unit],
      "ratios", ratios_of(all, number),
      "repeats", repeats);
  // clang-format on
}

static void print_case(const contest *all, int number) {
  double rate = median(all, number, -1);
  printf("  %-26s", all->cases[number].name);
  switch (all->cases[number].unit) {
  case BENCH_SAMPLES: printf("%9s %-9s", cli_rounded(rate).text, "samples/s"); break;
  case BENCH_BYTES: printf("%9s %-9s", cli_bytes(rate).text, "a second"); break;
  case BENCH_STEPS: printf("%9s %-9s", cli_duration(1 / rate).text, "a step"); break;
  case BENCH_SHARE: printf("%8.1f%% %-9s", 100 * rate, "of its time not waiting"); break;
  }
  json_t *ratios = ratios_of(all, number), *ratio;
  const char *baseline;
  json_object_foreach(ratios, baseline, ratio) {
    printf("  %.2f x %s", json_real_value(ratio), baseline);
  }
  json_decref(ratios);
  putchar('\n');
  fflush(stdout);
}

static shardeal_status report(const contest *all, shardeal_error *error) {
  for (int number = 0; all->session->call->rank == 0 && number < all->count; number++)
    if (!all->session->results)
      print_case(all, number);
    else if (json_array_append_new(all->session->results, as_json(all, number)) != 0)
      return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the results");
  return ferror(stdout) ? cli_finish_output(error) : SHARDEAL_OK;
}

shardeal_status bench_compare(const bench_session *session, const bench_case *cases, int count,
                              shardeal_error *error) {
  contest all = {.session = session, .cases = cases, .count = count};
  shardeal_status status = SHARDEAL_OK;
  for (int number = 0; !status && number < count; number++) status = calibrate(&all, number, error);
  for (int repeat = 0; repeat < session->repeats; repeat++)
    for (int turn = 0; !status && turn < count; turn++) {
      int number = (turn + repeat) % count; /* no case is always the first */
      bench_trial trial;
      status = run_trial(&all, number, &trial, error);
      if (!status) all.rates[number][repeat] = trial.amount / trial.seconds;
    }
  return status ? status : cli_agree(session->call, report(&all, error), error);
}
