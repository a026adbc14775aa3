/* What begins and ends the life of any sampler. */
#include "base/clock.h"
#include "sampler/sampler.h"

static shardeal_status call_schedule(void *context, int64_t run_step, int64_t *size,
                                     shardeal_error *error) {
  shardeal_sampler *sampler = context;
  pthread_mutex_lock(&sampler->callback_lock);
  shardeal_status status = sampler->callbacks.schedule_callback(sampler->callbacks.schedule_context,
                                                                run_step, size, error);
  pthread_mutex_unlock(&sampler->callback_lock);
  return status;
}

static shardeal_status call_hook(void *context, shardeal_batch *batch, shardeal_error *error) {
  shardeal_sampler *sampler = context;
  pthread_mutex_lock(&sampler->callback_lock);
  shardeal_status status = sampler->callbacks.hook(sampler->callbacks.hook_context, batch, error);
  pthread_mutex_unlock(&sampler->callback_lock);
  return status;
}

static void free_stream(shd_stream *stream) {
  if (!stream) return;
  shd_layout_free(&stream->layout);
  shardeal_schema_destroy(stream->pushed);
  shardeal_schema_destroy(stream->chosen);
  free(stream);
}

static void destroy(shardeal_sampler *sampler) {
  if (!sampler) return;
  bool has_timed_out = sampler->control.timed_out;
  shd_sampler_drop_due(sampler);
  shd_planner_free(&sampler->planner);
  shd_supply_close(&sampler->supply);
  shd_team_close(&sampler->group);
  shd_team_close(&sampler->control);
  if (!has_timed_out)
    shd_setup_free(&sampler->setup); /* or MPI may still be sending from the store */
  free_stream(sampler->stream);
  pthread_mutex_destroy(&sampler->callback_lock);
  free(sampler);
}

shardeal_status shd_sampler_begin(shd_team *job, const shardeal_options *options, bool is_stream,
                                  shardeal_sampler **sampler, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_sampler *made = shd_allocate(1, sizeof *made, &status, error);
  if (made) pthread_mutex_init(&made->callback_lock, NULL);
  shd_team control;
  status = shd_team_split(job, status, 0, &control, error);
  if (made) made->control = control;
  if (made && !status)
    status = shd_setup_begin(&made->setup, &made->control, status, options, is_stream, error);
  *sampler = status ? NULL : made;
  if (status || !made) {
    destroy(made);
    return status;
  }
  made->closed_by = -1;
  made->planner.rules = &made->setup.rules;
  made->callbacks = *made->setup.settings;
  if (made->callbacks.schedule_callback)
    shardeal_options_set_schedule(made->setup.options, call_schedule, made);
  if (made->callbacks.hook) shardeal_options_set_hook(made->setup.options, call_hook, made);
  return SHARDEAL_OK;
}

shardeal_status shd_sampler_end(shardeal_sampler **sampler, const shd_cluster *cluster,
                                shardeal_status status, shd_feed *feed, shardeal_error *error) {
  shardeal_sampler *made = *sampler;
  made->cursor = made->setup.rules.origin;
  made->end_is_saved = made->cursor.run_step > 0 && shd_sampler_is_at_end(made);
  made->next_save = shd_now() + made->setup.settings->save_every;
  made->pipelines =
      (shd_pipeline_config){&made->control,  &made->group,
                            &made->setup,    shd_cluster_threads(cluster, made->setup.settings),
                            &made->requests, &made->meters,
                            made->is_replica};
  status = shd_team_split(&made->control, status, cluster->group_number, &made->group, error);
  status = shd_pipeline_open(&made->pipelines, status, feed, &made->run, error);
  if (status) {
    destroy(made);
    *sampler = NULL;
  }
  return status;
}

/* The other ranks may be in next, or at a roll call, so this rank answers both at once. */
static void begin_to_close(shardeal_sampler *sampler) {
  bool answers = sampler->closed_by < 0 && !sampler->control.timed_out;
  if (answers && shd_roll_call_begin(&sampler->control, true, shd_sampler_is_at_end(sampler), NULL))
    sampler->control.timed_out = true;
  shd_pipeline_leave(sampler->run, sampler->control.timed_out);
  shd_pipeline_leave(sampler->out_of_turn, sampler->control.timed_out);
}

static bool has_left(shd_pipeline *pipeline) {
  return !pipeline || shd_pipeline_wait(pipeline, 1e-3);
}

static shardeal_status finish_closing(shardeal_sampler *sampler, shardeal_error *error) {
  shardeal_status status = shd_pipeline_close(sampler->run, error);
  shardeal_status other = shd_pipeline_close(sampler->out_of_turn, status ? NULL : error);
  if (!status) status = other;
  if (!status && sampler->closed_by < 0 && !sampler->control.timed_out)
    status = shd_roll_call_end(&sampler->control, "to close the sampler", &sampler->closed_by,
                               &sampler->all_are_at_end, error);
  if (status) sampler->control.timed_out = true;
  if (!status && sampler->all_are_at_end) status = shd_sampler_save_end(sampler, error);
  destroy(sampler);
  return status;
}

shardeal_status shardeal_sampler_close_together(shardeal_sampler *const *samplers, int count,
                                                shardeal_error *error) {
  for (int i = 0; i < count; i++)
    if (samplers[i]) begin_to_close(samplers[i]);
  for (int waiting = count; waiting > 0;) {
    waiting = 0;
    for (int i = 0; i < count; i++)
      if (samplers[i]) waiting += !has_left(samplers[i]->run) + !has_left(samplers[i]->out_of_turn);
  }
  shardeal_status first = SHARDEAL_OK;
  for (int i = 0; i < count; i++) {
    shardeal_status status =
        samplers[i] ? finish_closing(samplers[i], first ? NULL : error) : SHARDEAL_OK;
    if (!first) first = status;
  }
  return first;
}

shardeal_status shardeal_sampler_close(shardeal_sampler *sampler, shardeal_error *error) {
  return shardeal_sampler_close_together(&sampler, 1, error);
}
