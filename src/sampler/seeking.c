/* Leaving the run's order of steps: seeking, resuming, and single steps out of turn. */
#include "sampler/sampler.h"

#include "base/hash.h"
#include "sampler/setup/setup.h"

#include <math.h>

/* Collective. Ends the run's pipeline and starts another at `cursor`, under `rules` if given. */
static shardeal_status restart(shardeal_sampler *sampler, const shd_rules *rules, shd_cursor cursor,
                               shardeal_error *error) {
  shardeal_error *cause = &sampler->failure.error;
  shardeal_status status = shd_pipeline_close(sampler->run, cause);
  sampler->run = NULL;
  shd_sampler_drop_due(sampler);
  sampler->cursor = cursor;
  sampler->end_is_saved = false;
  if (status) sampler->control.timed_out = true;
  if (!status && rules) {
    sampler->setup.rules = *rules;
    shd_planner_free(&sampler->planner);
  }
  shd_feed *feed = NULL;
  if (!status) status = shd_run_feed_open(sampler->feeds, cursor, &feed, cause);
  sampler->failure.status =
      shd_pipeline_open(&sampler->pipelines, status, feed, &sampler->run, cause);
  return shd_recall(&sampler->failure, error);
}

/* Collective and agreed. */
static shardeal_status locate(shardeal_sampler *sampler, const shd_cursor *known, int64_t epoch,
                              int64_t step, shd_cursor *cursor, shardeal_error *error) {
  shardeal_status status = shd_locate(&sampler->planner, known, epoch, step, cursor, error);
  return shd_match(&sampler->control, status, "the epoch or the step",
                   shd_hash((uint64_t)epoch, (uint64_t)step), error);
}

shardeal_status shardeal_sampler_seek(shardeal_sampler *sampler, int64_t epoch, int64_t step,
                                      shardeal_error *error) {
  shd_cursor cursor;
  shardeal_status status = shd_sampler_roll_call(sampler, "to seek", error);
  if (!status) status = locate(sampler, &sampler->cursor, epoch, step, &cursor, error);
  return status ? status : restart(sampler, NULL, cursor, error);
}

/* Collective. Delivers the sampler's request, on a pipeline of its own so that the run keeps what
 * it has built ahead. */
static shardeal_status serve_request(shardeal_sampler *sampler, shardeal_batch **batch,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (!sampler->out_of_turn) {
    shd_pipeline_config config = sampler->pipelines;
    shd_feed *feed;
    config.requests = NULL;
    status = shd_request_feed_open(sampler->feeds, &sampler->request, &feed, error);
    status = shd_pipeline_open(&config, status, feed, &sampler->out_of_turn, error);
    if (status) return status;
  }
  shd_delivery delivery = {0};
  shd_pipeline_wait(sampler->out_of_turn, INFINITY);
  status = shd_pipeline_take(sampler->out_of_turn, &delivery, error);
  *batch = delivery.batch;
  if (!status) return SHARDEAL_OK;
  if (shd_pipeline_close(sampler->out_of_turn, NULL)) sampler->control.timed_out = true;
  sampler->out_of_turn = NULL;
  return status;
}

shardeal_status shardeal_sampler_batch_at(shardeal_sampler *sampler, int64_t epoch, int64_t step,
                                          shardeal_batch **batch, shardeal_error *error) {
  *batch = NULL;
  sampler->request = (shd_request){0};
  shardeal_status status = shd_sampler_roll_call(sampler, "for a step out of turn", error);
  if (!status) status = locate(sampler, NULL, epoch, step, &sampler->request.cursor, error);
  return status ? status : serve_request(sampler, batch, error);
}

shardeal_status shardeal_sampler_fetch(shardeal_sampler *sampler, const shd_id *ids, int64_t count,
                                       shardeal_batch **batch, shardeal_error *error) {
  const char *what = "for samples by id";
  *batch = NULL;
  shardeal_status status = shd_sampler_roll_call(sampler, what, error);
  if (status) return status;
  status = shd_check_id_list(ids, count, error);
  for (int64_t i = 0; !status && i < count; i++)
    status = shd_dataset_check_id(sampler->setup.view, ids[i], error);
  status = shd_agree(&sampler->control, status, what, error);
  if (status) return status;
  sampler->request = (shd_request){{.epoch = -1, .step = sampler->fetches++}, true, ids, count};
  return serve_request(sampler, batch, error);
}

/* Collective. */
static shardeal_status resume(shardeal_sampler *sampler, const void *bytes, size_t size,
                              shardeal_error *error) {
  shd_rules rules;
  shardeal_status status = shd_setup_resume(&sampler->setup, bytes, size, &rules, error);
  if (!status && sampler->supply.way == SHD_FROM_WINDOWS)
    status = shd_check_window_fits(&sampler->supply, rules.order.window, error);
  status = shd_match(&sampler->control, status, "the state", shd_hash_bytes(0, bytes, size), error);
  return status ? status : restart(sampler, &rules, rules.origin, error);
}

shardeal_status shardeal_sampler_set_state(shardeal_sampler *sampler, const void *bytes,
                                           size_t size, shardeal_error *error) {
  shardeal_status status = shd_sampler_roll_call(sampler, "to resume", error);
  return status ? status : resume(sampler, bytes, bytes ? size : 0, error);
}

shardeal_status shardeal_sampler_load_state(shardeal_sampler *sampler, const char *path,
                                            shardeal_error *error) {
  shd_state_file file;
  shardeal_status status = shd_sampler_roll_call(sampler, "to resume", error);
  if (!status) status = shd_state_file_read(&sampler->control, status, path, true, &file, error);
  return status ? status
                : shd_in_context(error, resume(sampler, file.bytes, file.size, error), "%s", path);
}
