/* An epoch of the block shuffle under a memory cap, against reading the files from end to end. */
#include "cache.h"
#include "clock.h"
#include "sampling.h"

#include <inttypes.h>
#include <stdio.h>

#define CAP_OVER_WINDOW 6

typedef struct pass {
  bool is_cold;
  bench_sampler *sampler;
} pass;

/* The sampler's time includes its opening, in which it may read the first window. */
static shardeal_status time_pass(void *context, bench_trial *trial, shardeal_error *error) {
  const pass *how = context;
  const bench_session *session = trial->session;
  shardeal_status status = bench_set_cache(session, how->is_cold, error);
  if (status) return status;
  trial->steps = INT64_MAX;
  trial->amount = (double)session->samples;
  double started = cli_now();
  status = how->sampler ? bench_time_sampler(how->sampler, trial, error)
                        : bench_read_files(session, error);
  trial->seconds = cli_now() - started;
  return status;
}

static shardeal_status compare(const bench_session *session, bench_sampler *sampler,
                               shardeal_error *error) {
  const char *cached = "cached read", *cold = "cold read";
  bench_case cases[] = {
      {cached, time_pass, &(pass){false, NULL}, .is_one_pass = true},
      {"cached block shuffle", time_pass, &(pass){false, sampler}, {cached}, .is_one_pass = true},
      {cold, time_pass, &(pass){true, NULL}, .is_one_pass = true},
      {"cold block shuffle", time_pass, &(pass){true, sampler}, {cold}, .is_one_pass = true},
  };
  bool can_be_cold;
  shardeal_status status = bench_can_be_cold(session, SHARDEAL_OK, &can_be_cold, error);
  if (status) return status;
  if (!can_be_cold) cli_say(session->call, "no cold figures: the files stay in the page cache");
  return bench_compare(session, cases, can_be_cold ? 4 : 2, error);
}

shardeal_status bench_block(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_BLOCK]) return SHARDEAL_OK;
  const shardeal_options *given = session->call->options;
  const char *memory = shardeal_options_get(given, "memory");
  const char *window = shardeal_options_get(given, "window");
  char cap[24], samples[24];
  snprintf(cap, sizeof cap, "%" PRId64, 1 + session->bytes / BENCH_DATA_OVER_CAP);
  snprintf(samples, sizeof samples, "%" PRId64,
           1 + session->samples / BENCH_DATA_OVER_CAP / CAP_OVER_WINDOW);
  bench_sampler sampler = {.settings = {{{"shuffle", "block"},
                                         {"epochs", "1"},
                                         {"hold", NULL},
                                         {"memory", memory ? memory : cap},
                                         {"window", window || memory ? window : samples},
                                         {"block", shardeal_options_get(given, "block")}}}};
  shardeal_status status = SHARDEAL_OK;
  if (session->call->rank == 0)
    status = bench_open_dataset(session, MPI_COMM_SELF, &sampler.settings, &sampler.dataset, error);
  status = cli_agree(session->call, status, error);
  if (!status) status = compare(session, &sampler, error);
  shardeal_dataset_close(sampler.dataset);
  return status;
}
