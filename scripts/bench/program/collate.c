/* Building batches from memory: on one core against memcpy, and on more against one. */
#include "clock.h"
#include "cold.h"
#include "sampling.h"
#include "source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROBE_STEPS 256

typedef struct copier {
  bench_source source;
  size_t batch_bytes;
  double batch_samples;
} copier;

static shardeal_status time_memcpy(void *context, bench_trial *trial, shardeal_error *error) {
  (void)error;
  copier *copy = context;
  void *(*volatile move)(void *, const void *, size_t) = memcpy; /* no copy can be left out */
  double started = cli_now();
  for (int64_t step = 0; step < trial->steps; step++)
    move(copy->source.target, bench_source_next(&copy->source, copy->batch_bytes),
         copy->batch_bytes);
  trial->seconds = cli_now() - started;
  trial->amount = (double)trial->steps * copy->batch_samples;
  return SHARDEAL_OK;
}

/* Whole rows from random places, each asked for some rows ahead. A tuned gather asks further ahead,
 * and for the second-level cache, which can await more lines. */
__attribute__((always_inline)) static inline void gather(const copier *copy, bool is_tuned,
                                                         bench_trial *trial) {
  enum { MOST_AHEAD = 32, LINE = 64 };
  int64_t samples = trial->session->samples, bytes = trial->session->bytes / samples;
  int64_t rows = (int64_t)copy->batch_samples;
  const char *coming[MOST_AHEAD];
  for (int i = 0; i < MOST_AHEAD; i++) coming[i] = copy->source.array;
  uint64_t random = (uint64_t)trial->seed, count = 0, ahead = is_tuned ? MOST_AHEAD : 16;
  double started = cli_now();
  for (int64_t step = 0; step < trial->steps; step++)
    for (int64_t row = 0; row < rows; row++, count++) {
      const char **slot = &coming[count % ahead];
      memcpy(copy->source.target + row * bytes, *slot, (size_t)bytes);
      *slot = copy->source.array + bench_random_below(&random, samples) * bytes;
      for (const char *line = *slot - (uintptr_t)*slot % LINE; line < *slot + bytes; line += LINE)
        is_tuned ? __builtin_prefetch(line, 0, 2) : __builtin_prefetch(line);
    }
  trial->seconds = cli_now() - started;
  trial->amount = (double)count;
}

static shardeal_status time_gather(void *context, bench_trial *trial, shardeal_error *error) {
  (void)error;
  gather(context, false, trial);
  return SHARDEAL_OK;
}

static shardeal_status time_tuned_gather(void *context, bench_trial *trial, shardeal_error *error) {
  (void)error;
  gather(context, true, trial);
  return SHARDEAL_OK;
}

/* Rank 0 holds the whole data set by itself, and learns from it the size of a batch. */
static shardeal_status prepare_alone(const bench_session *session, bench_sampler *one, copier *copy,
                                     shardeal_error *error) {
  bench_trial probe = {.session = session, .comm = MPI_COMM_SELF, .steps = PROBE_STEPS};
  bench_pin(&session->cores, 1);
  shardeal_status status =
      bench_open_dataset(session, MPI_COMM_SELF, &one->settings, &one->dataset, error);
  if (!status) status = bench_time_sampler(one, &probe, error);
  if (status || !session->parts[BENCH_CORE]) return status;
  copy->batch_bytes = (size_t)one->step_bytes;
  copy->batch_samples = one->step_samples;
  size_t stored = (size_t)copy->batch_samples * (size_t)(session->bytes / session->samples);
  return bench_source_open(&copy->source, (size_t)session->bytes,
                           stored > copy->batch_bytes ? stored : copy->batch_bytes, error);
}

static shardeal_status compare(const bench_session *session, bench_sampler *one, bench_sampler *all,
                               copier *copy, shardeal_error *error) {
  const char *threads = shardeal_options_get(session->call->options, "threads");
  if (!threads) threads = "2";
  bench_sampler threaded = *one, split = *one, drawn = *one;
  threaded.settings = (bench_settings){{{"prefetch", "0"}, {"threads", threads}}};
  split.settings = (bench_settings){{{"prefetch", "0"}, {"split", "8,1,1"}, {"part", "0"}}};
  drawn.settings = (bench_settings){{{"prefetch", "0"}, {"replace", "on"}}};
  char threads_name[32], ranks_name[32];
  snprintf(threads_name, sizeof threads_name, "%.8s threads", threads);
  snprintf(ranks_name, sizeof ranks_name, "%d ranks", session->call->ranks);

  bench_case cases[BENCH_MOST_CASES], *next = cases;
  const bool *parts = session->parts;
  if (parts[BENCH_CORE]) *next++ = (bench_case){"memcpy", time_memcpy, .context = copy};
  if (parts[BENCH_CORE] && session->is_table) {
    *next++ = (bench_case){"gather", time_gather, .context = copy};
    *next++ = (bench_case){"tuned gather", time_tuned_gather, .context = copy};
  }
  *next++ = (bench_case){"one core", bench_time_sampler, one,
                         .baselines = {"memcpy", "gather", "tuned gather"}};
  if (parts[BENCH_THREADS])
    *next++ = (bench_case){threads_name,
                           bench_time_sampler,
                           &threaded,
                           {"one core"},
                           .cpus = (int)strtol(threads, NULL, 10)};
  if (parts[BENCH_THREADS])
    *next++ = (bench_case){"no flags", bench_time_defaults, .baselines = {"one core"},
                           .cpus = session->cores.bound};
  if (parts[BENCH_CORE] && *session->cutoff.text)
    *next++ = (bench_case){"counting", bench_time_counting, .baselines = {"one core"},
                           .is_one_pass = true};
  if (parts[BENCH_RANKS])
    *next++ = (bench_case){ranks_name, bench_time_sampler, all, {"one core"}, .on_all_ranks = true};
  if (parts[BENCH_DRAWS]) {
    *next++ = (bench_case){"80% split", bench_time_sampler, &split, .baselines = {"one core"}};
    *next++ = (bench_case){"uniform draw", bench_time_sampler, &drawn, .baselines = {"one core"}};
  }
  return bench_compare(session, cases, (int)(next - cases), error);
}

shardeal_status bench_collate(const bench_session *session, shardeal_error *error) {
  const bool *parts = session->parts;
  if (!parts[BENCH_CORE] && !parts[BENCH_THREADS] && !parts[BENCH_RANKS] && !parts[BENCH_DRAWS])
    return SHARDEAL_OK;
  bench_sampler one = {.settings = {{{"prefetch", "0"}, {"copies", NULL}}}};
  bench_sampler all = {.settings = {{{"prefetch", "0"}}}};
  copier copy = {0};
  shardeal_status status = SHARDEAL_OK;
  if (session->call->rank == 0) status = prepare_alone(session, &one, &copy, error);
  status = cli_agree(session->call, status, error);
  if (!status && parts[BENCH_RANKS])
    status = bench_open_dataset(session, session->call->comm, NULL, &all.dataset, error);
  if (!status) status = compare(session, &one, &all, &copy, error);
  bench_source_close(&copy.source);
  shardeal_dataset_close(all.dataset);
  shardeal_dataset_close(one.dataset);
  return status;
}
