#include "sampling.h"

#include "clock.h"

shardeal_status bench_options(const bench_session *session, const bench_settings *settings,
                              shardeal_options **options, shardeal_error *error) {
  shardeal_status status = shardeal_options_create(options, error);
  if (status) return status;
  const shardeal_options *given = session->call->options;
  const shardeal_option_info *option;
  bool has_size = false;
  for (int i = 0; (option = shardeal_option_at(i)); i++) {
    const char *text = shardeal_options_get(given, option->name);
    shardeal_options_set(*options, option->name, text, NULL);
    has_size |= text && (option->scopes & SHARDEAL_SCOPE_SIZE);
  }
  if (!has_size) shardeal_options_set_int(*options, "batch-size", session->batch_size, NULL);
  if (*session->cutoff.text) shardeal_options_set(*options, "cutoff", session->cutoff.text, NULL);

  shardeal_options_set(*options, "epochs", "forever", NULL);
  shardeal_options_set(*options, "threads", "1", NULL);
  shardeal_options_set(*options, "hold", "memory", NULL);
  shardeal_options_set(*options, "memory", NULL, NULL);
  shardeal_options_set(*options, "spill", NULL, NULL);
  shardeal_options_set(*options, "block", NULL, NULL);
  shardeal_options_set(*options, "window", NULL, NULL);
  for (int i = 0; settings && i < BENCH_MOST_SETTINGS && settings->list[i].name; i++)
    shardeal_options_set(*options, settings->list[i].name, settings->list[i].value, NULL);
  return SHARDEAL_OK;
}

shardeal_status bench_open_dataset(const bench_session *session, MPI_Comm comm,
                                   const bench_settings *settings, shardeal_dataset **dataset,
                                   shardeal_error *error) {
  shardeal_options *options = NULL;
  shardeal_status status = bench_options(session, settings, &options, error);
  status = shardeal_agree(comm, status, NULL, error);
  if (!status)
    status =
        shardeal_dataset_open(comm, session->paths, session->path_count, options, dataset, error);
  shardeal_options_destroy(options);
  return status;
}

static shardeal_status take_steps(shardeal_sampler *sampler, int64_t steps, double trainer_seconds,
                                  shardeal_error *error) {
  for (int64_t step = 0; step < steps; step++) {
    shardeal_batch *batch;
    shardeal_status status = shardeal_sampler_next(sampler, &batch, error);
    if (status) return status;
    cli_sleep(trainer_seconds);
    shardeal_batch_release(batch);
  }
  return SHARDEAL_OK;
}

/* How far the sampler's counters stand. */
typedef struct reading {
  double time, steps, samples, bytes, bytes_read, waited;
} reading;

static reading read_counters(shardeal_sampler *sampler) {
  return (reading){cli_now(),
                   shardeal_sampler_statistic(sampler, SHARDEAL_STATISTIC_STEPS),
                   shardeal_sampler_statistic(sampler, SHARDEAL_STATISTIC_SAMPLES),
                   shardeal_sampler_statistic(sampler, SHARDEAL_STATISTIC_BYTES_DELIVERED),
                   shardeal_sampler_statistic(sampler, SHARDEAL_STATISTIC_BYTES_READ),
                   shardeal_sampler_statistic(sampler, SHARDEAL_STATISTIC_WAIT_SECONDS)};
}

static shardeal_status time_steps(bench_sampler *subject, shardeal_sampler *sampler,
                                  bench_trial *trial, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (trial->steps < INT64_MAX) /* a whole pass counts from its start */
    status = take_steps(sampler, 2 + trial->steps / 8, subject->trainer_seconds, error);
  reading before = read_counters(sampler);
  if (!status) status = take_steps(sampler, trial->steps, subject->trainer_seconds, error);
  reading after = read_counters(sampler);
  if (status < 0) return status;
  trial->seconds = after.time - before.time;
  trial->amount = after.samples - before.samples;
  if (after.steps == before.steps)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "there are no samples to measure");
  subject->step_samples = trial->amount / (after.steps - before.steps);
  subject->step_bytes = (after.bytes - before.bytes) / (after.steps - before.steps);
  subject->step_bytes_read = after.bytes_read / after.steps; /* reading runs ahead */
  subject->wait_seconds = after.waited - before.waited;
  return SHARDEAL_OK;
}

shardeal_status bench_time_sampler(void *context, bench_trial *trial, shardeal_error *error) {
  bench_sampler *subject = context;
  shardeal_options *options = NULL;
  shardeal_sampler *sampler = NULL;
  shardeal_status status = bench_options(trial->session, &subject->settings, &options, error);
  status = shardeal_agree(trial->comm, status, NULL, error);
  if (!status) {
    shardeal_options_set_int(options, "seed", trial->seed, NULL);
    status = shardeal_sampler_open(subject->dataset, options, &sampler, error);
  }
  if (!status) status = time_steps(subject, sampler, trial, error);
  shardeal_status closed = shardeal_sampler_close(sampler, status ? NULL : error);
  shardeal_options_destroy(options);
  return status ? status : closed;
}
