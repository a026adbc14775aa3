#include "cold.h"

#include "clock.h"
#include "sampling.h"

#include <stdlib.h>

static const bench_settings ALONE = {{{"copies", NULL}}};

shardeal_status bench_time_defaults(void *context, bench_trial *trial, shardeal_error *error) {
  (void)context;
  bench_sampler plain = {.settings = {{{"threads", NULL}, {"prefetch", NULL}}}};
  shardeal_status status =
      bench_open_dataset(trial->session, trial->comm, &ALONE, &plain.dataset, error);
  if (!status) status = bench_time_sampler(&plain, trial, error);
  shardeal_dataset_close(plain.dataset);
  return status;
}

shardeal_status bench_time_counting(void *context, bench_trial *trial, shardeal_error *error) {
  (void)context;
  setenv("SHARDEAL_CACHE", "off", 1); /* or only the first trial would count */
  const char *level = shardeal_options_get(trial->session->call->options, "edge-level");
  bench_settings settings = {{{"prefetch", "0"}, {"cost", level ? level : "edge"}}};
  shardeal_dataset *dataset = NULL;
  shardeal_options *options = NULL;
  shardeal_sampler *sampler = NULL;
  shardeal_status status = bench_open_dataset(trial->session, trial->comm, &ALONE, &dataset, error);
  if (!status) status = shardeal_dataset_load(dataset, error);
  if (!status) status = bench_options(trial->session, &settings, &options, error);
  double started = cli_now();
  if (!status) status = shardeal_sampler_open(dataset, options, &sampler, error);
  trial->seconds = cli_now() - started;
  trial->amount = (double)trial->session->samples;
  shardeal_sampler_close(sampler, NULL);
  shardeal_options_destroy(options);
  shardeal_dataset_close(dataset);
  return status;
}
