/* A sampler's run: taking its steps, and what can be asked about it. */
#include "sampler/sampler.h"

#include "base/clock.h"
#include "batch/batch.h"

#include <math.h>

static bool has_nothing_to_wait_for(const shardeal_sampler *sampler) {
  return !sampler->run || sampler->due.batch || shd_sampler_is_at_end(sampler);
}

bool shardeal_sampler_poll(shardeal_sampler *sampler, double seconds) {
  if (has_nothing_to_wait_for(sampler)) return true;
  double start = shd_now();
  bool is_ready = shd_pipeline_wait(sampler->run, seconds > 0 ? seconds : 0);
  sampler->wait_seconds += shd_now() - start;
  return is_ready;
}

static void count_due(shardeal_sampler *sampler, int64_t times) {
  const shd_delivery *due = &sampler->due;
  sampler->steps += times;
  sampler->samples += times * due->batch->rows[0];
  sampler->bytes += times * due->batch->payload;
  shd_add_tallies(&sampler->tallies, &due->batch->tallies, times);
  sampler->total_load += (double)(times * due->total_load);
  sampler->most_load += (double)(times * due->most_load);
}

/* Collective. Saves the state, and then gives a status that is no failure. */
static shardeal_status save_and_say(shardeal_sampler *sampler, shardeal_status status,
                                    shardeal_error *error) {
  shardeal_status saved = shd_sampler_autosave(sampler, error);
  return saved ? saved : shardeal_fail(error, status, "%s", shardeal_status_name(status));
}

/* Clocks differ, so one rank keeps the time, and asks the others through the vote. */
static void ask_to_save_in_time(shardeal_sampler *sampler) {
  if (isinf(sampler->next_save) || sampler->control.rank > 0 || shd_now() < sampler->next_save)
    return;
  atomic_fetch_or(&sampler->requests, SHD_ASKS_TO_SAVE);
  sampler->next_save = INFINITY;
}

shardeal_status shardeal_sampler_next(shardeal_sampler *sampler, shardeal_batch **batch,
                                      shardeal_error *error) {
  shd_delivery *due = &sampler->due;
  *batch = NULL;
  if (!sampler->run) return shd_recall(&sampler->failure, error);
  if (shd_sampler_is_at_end(sampler)) return save_and_say(sampler, SHARDEAL_END, error);
  ask_to_save_in_time(sampler);
  shardeal_sampler_poll(sampler, INFINITY);
  shardeal_status status = due->batch ? SHARDEAL_OK : shd_pipeline_take(sampler->run, due, error);
  if (status == SHARDEAL_ERROR_TIMEOUT) sampler->control.timed_out = true;
  int requests = due->requests;
  due->requests = 0;
  if (requests)
    status =
        save_and_say(sampler, requests & SHD_ASKS_TO_STOP ? SHARDEAL_STOPPED : SHARDEAL_OK, error);
  if (status) return status;
  count_due(sampler, 1);
  sampler->before = sampler->cursor;
  sampler->cursor = due->next;
  *batch = due->batch;
  due->batch = NULL;
  return SHARDEAL_OK;
}

void shardeal_sampler_give_back(shardeal_sampler *sampler, shardeal_batch *batch) {
  sampler->due.batch = batch;
  sampler->cursor = sampler->before;
  count_due(sampler, -1);
}

void shardeal_sampler_request_stop(shardeal_sampler *sampler) {
  atomic_fetch_or(&sampler->requests, SHD_ASKS_TO_STOP);
}

const shardeal_spec *shardeal_sampler_spec(const shardeal_sampler *sampler) {
  return sampler->setup.recipe.spec;
}

uint64_t shardeal_sampler_seed(const shardeal_sampler *sampler) {
  return sampler->setup.rules.order.seed;
}

int64_t shardeal_sampler_epoch(const shardeal_sampler *sampler) {
  return sampler->cursor.epoch;
}

int64_t shardeal_sampler_step(const shardeal_sampler *sampler) {
  return sampler->cursor.step;
}

int64_t shardeal_sampler_run_step(const shardeal_sampler *sampler) {
  return sampler->cursor.run_step;
}

shardeal_status shardeal_sampler_steps_in_epoch(shardeal_sampler *sampler, int64_t epoch,
                                                int64_t *steps, shardeal_error *error) {
  if (sampler->stream)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "a stream's number of steps is not known ahead");
  return shd_count_steps(&sampler->planner, epoch, steps, error);
}

shardeal_status shardeal_sampler_remap_table(const shardeal_sampler *sampler, const char *field,
                                             const int64_t **values, int64_t *count,
                                             shardeal_error *error) {
  int number;
  shardeal_status status =
      shd_schema_need_field(sampler->setup.recipe.spec->schema, field, &number, error);
  if (status) return status;
  if (sampler->setup.delivered.fields[number].label_need != SHD_ALL_LABELS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "field '%s' is not named by the option remap", field);
  *values = sampler->setup.labels[number].remap.values.data;
  *count = sampler->setup.labels[number].remap.count;
  return SHARDEAL_OK;
}

double shardeal_sampler_statistic(shardeal_sampler *sampler, shardeal_statistic statistic) {
  switch (statistic) {
  case SHARDEAL_STATISTIC_STEPS: return (double)sampler->steps;
  case SHARDEAL_STATISTIC_SAMPLES: return (double)sampler->samples;
  case SHARDEAL_STATISTIC_BYTES_DELIVERED: return (double)sampler->bytes;
  case SHARDEAL_STATISTIC_BYTES_RECEIVED:
    return (double)atomic_load(&sampler->meters.bytes_received);
  case SHARDEAL_STATISTIC_BYTES_READ: return (double)atomic_load(&sampler->meters.bytes_read);
  case SHARDEAL_STATISTIC_WAIT_SECONDS: return sampler->wait_seconds;
  case SHARDEAL_STATISTIC_BUILD_SECONDS:
    return 1e-9 * (double)atomic_load(&sampler->meters.build_nanoseconds);
  case SHARDEAL_STATISTIC_IMBALANCE:
    return sampler->total_load > 0
               ? sampler->most_load * shd_voters(&sampler->pipelines) / sampler->total_load
               : 1;
  case SHARDEAL_STATISTIC_OVERSIZED: return (double)sampler->setup.rules.budget.oversized;
  case SHARDEAL_STATISTIC_THREADS: return sampler->pipelines.threads;
  case SHARDEAL_STATISTIC_EDGES_CUT: return (double)sampler->tallies.counts[SHD_EDGES_CUT];
  }
  return NAN;
}
