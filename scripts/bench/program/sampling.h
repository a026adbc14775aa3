/* The cases that time a sampler, and the options that they run under. */
#pragma once

#include "bench.h"

#define BENCH_MOST_SETTINGS 6

/* Options on top of the user's. A NULL value restores the default. */
typedef struct bench_settings {
  struct {
    const char *name, *value;
  } list[BENCH_MOST_SETTINGS];
} bench_settings;

/* The user's options for an endless run from memory on one thread, with `settings`, which may be
 * NULL. Those that only the parts "threads", "block" and "spill" use are left out. */
shardeal_status bench_options(const bench_session *session, const bench_settings *settings,
                              shardeal_options **options, shardeal_error *error);

/* Collective over `comm`. Opens the session's data set. */
shardeal_status bench_open_dataset(const bench_session *session, MPI_Comm comm,
                                   const bench_settings *settings, shardeal_dataset **dataset,
                                   shardeal_error *error);

typedef struct bench_sampler {
  shardeal_dataset *dataset;
  bench_settings settings;
  double trainer_seconds; /* slept in each step */

  /* Of the latest trial, on this rank. */
  double step_samples, step_bytes, step_bytes_read, wait_seconds;
} bench_sampler;

/* A case whose context is a bench_sampler, and whose amount is samples. */
shardeal_status bench_time_sampler(void *context, bench_trial *trial, shardeal_error *error);
