#include "sampler/scheme.h"

#include "base/hash.h"
#include "sampler/combination.h"
#include "sampler/state_file.h"

#include <errno.h>
#include <unistd.h>

#define WHAT "to set up the run"

shardeal_status shd_scheme_begin(shd_scheme *scheme, shd_team *job, shardeal_status status,
                                 const shardeal_options *options, bool is_stream,
                                 shardeal_error *error) {
  if (!status) status = shd_options_copy(options, &scheme->options, error);
  status = shd_match_options(job, status, status ? NULL : scheme->options, false, error);
  if (status) return status;
  const shd_settings *settings = scheme->settings = shd_settings_of(scheme->options);
  shd_rules *rules = &scheme->rules;
  rules->epochs = is_stream ? shd_min(settings->epochs, 1) : settings->epochs;
  rules->steps = settings->steps;
  rules->order.seed = settings->seed.value;
  status = shd_check_combination(settings, is_stream, error);
  if (!status && settings->as_rank.ranks && job->size > 1)
    status =
        shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                      "option as-rank is for a job of one rank, and this one has %d", job->size);
  if (!status && settings->seed.random && job->rank == 0 &&
      getentropy(&rules->order.seed, sizeof(uint64_t)) != 0)
    status = shd_fail_errno(error, errno, "can't draw a random seed");
  /* A drawn seed stays below 2^53, so that it survives JSON and doubles. */
  if (settings->seed.random) rules->order.seed >>= 11;
  status = shd_match(job, status, "the schedule callback's presence",
                     settings->schedule_callback != NULL, error);
  return shd_broadcast(job, status, WHAT, &rules->order.seed, sizeof(uint64_t), 0, error);
}

/* One options object often serves both calls, so only a value that comes too late is refused. */
static shardeal_status check_not_too_late(const shd_scheme *scheme, const shd_root *root,
                                          shardeal_error *error) {
  const shardeal_option_info *option;
  for (int n = 0; (option = shardeal_option_at(n)); n++) {
    const char *given = shd_options_common_text(scheme->options, n);
    const char *opened = shd_options_common_text(root->options, n);
    if (option->opens_dataset && given && shardeal_options_get(scheme->options, option->name) &&
        strcmp(option->name, "fields") != 0 && (!opened || strcmp(given, opened) != 0))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "option %s takes effect when the data set is opened: give it there",
                           option->name);
  }
  if (scheme->settings->shuffle == SHD_SHUFFLE_LOCAL && root->settings->copies > 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "shuffle local needs a data set that was opened without copies");
  return SHARDEAL_OK;
}

static shardeal_status choose_view(shd_scheme *scheme, shardeal_dataset *dataset,
                                   shardeal_error *error) {
  shd_team *job = &dataset->root->cluster.job;
  shardeal_status status = check_not_too_late(scheme, dataset->root, error);
  if (!status) status = shd_dataset_narrow(dataset, scheme->settings, &scheme->view, error);
  uint64_t hash = 0;
  if (!status) {
    const shardeal_dataset *view = scheme->view;
    hash = shd_hash_bytes(shd_hash(shd_schema_hash(view->schema), view->view.identity),
                          view->stored, (size_t)view->schema->field_count * sizeof *view->stored);
    if (view->view.size == 0)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "there are no samples in %s",
                             dataset->root->source->extent.samples
                                 ? "this part or subset of the data set"
                                 : "the data set");
  }
  return shd_match(job, status, "the view of the data set", hash, error);
}

static shardeal_status resume_from_file(shd_scheme *scheme, shd_team *job, shardeal_status status,
                                        shardeal_error *error) {
  const char *path = scheme->settings->state;
  shd_state_file file = {0};
  if (path) status = shd_state_file_read(job, status, path, false, &file, error);
  if (status || !file.exists) return status;
  shd_rules rules;
  status = shd_scheme_resume(scheme, file.bytes, file.size, &rules, error);
  if (!status) scheme->rules = rules;
  return shd_in_context(error, status, "%s", path);
}

/* So that a run which can't take its first step fails before any data is loaded. */
static shardeal_status try_first_step(const shd_rules *rules, shardeal_error *error) {
  shd_planner planner = {.rules = rules};
  if (!shd_sizes_given(&rules->sizes) || shd_run_is_over(rules, rules->origin)) return SHARDEAL_OK;
  shardeal_status status = shd_plan_step(&planner, rules->origin, error);
  shd_planner_free(&planner);
  return status;
}

shardeal_status shd_scheme_bind(shd_scheme *scheme, shardeal_dataset *dataset, int ranks,
                                shardeal_error *error) {
  shd_team *job = &dataset->root->cluster.job;
  shd_rules *rules = &scheme->rules;
  rules->ranks = ranks;
  shardeal_status status = choose_view(scheme, dataset, error);
  if (!status) status = shd_scheme_set_order(scheme, error);
  if (!status) status = shd_scheme_set_work(scheme, error);
  if (status) return status;
  status = shd_sizes_init(&rules->sizes, scheme->settings, ranks, rules->order.length, error);
  status = resume_from_file(scheme, job, status, error);
  if (!status) status = try_first_step(rules, error);
  return shd_agree(job, status, WHAT, error);
}

shd_state shd_scheme_state(const shd_scheme *scheme, const shd_rules *rules, shd_cursor cursor) {
  const shd_source *source = scheme->view->root->source;
  const shd_order *order = &rules->order;
  bool has_blocks = order->shuffle == SHD_SHUFFLE_BLOCK;
  return (shd_state){.samples = (uint64_t)source->extent.samples,
                     .fingerprint = source->fingerprint,
                     .view_size = (uint64_t)scheme->view->view.size,
                     .view = scheme->view->view.identity,
                     .seed = order->seed,
                     .shuffle = (uint64_t)order->shuffle,
                     .replace = order->replace,
                     .length = (uint64_t)order->length,
                     .weights = scheme->weights_hash,
                     .mix = scheme->mix_hash,
                     .block = has_blocks ? (uint64_t)order->block : 0,
                     .window = has_blocks ? (uint64_t)order->window : 0,
                     .lanes = (uint64_t)order->lanes,
                     .shards = scheme->lanes_hash,
                     .epoch = (uint64_t)cursor.epoch,
                     .position = (uint64_t)cursor.position,
                     .step = (uint64_t)cursor.step,
                     .run_step = (uint64_t)cursor.run_step};
}

shardeal_status shd_scheme_resume(const shd_scheme *scheme, const void *bytes, size_t size,
                                  shd_rules *rules, shardeal_error *error) {
  const shd_settings *settings = scheme->settings;
  shd_state saved;
  shardeal_status status = shd_state_decode(bytes, size, &saved, error);
  if (status) return status;
  /* What the user left open, the state settles. */
  *rules = scheme->rules;
  if (settings->seed.random) rules->order.seed = saved.seed;
  if (settings->block == SHD_UNSET && saved.block) rules->order.block = (int64_t)saved.block;
  if (settings->window == SHD_UNSET && saved.window) rules->order.window = (int64_t)saved.window;
  rules->origin = (shd_cursor){(int64_t)saved.epoch, (int64_t)saved.position, (int64_t)saved.step,
                               (int64_t)saved.run_step};
  shd_state run = shd_scheme_state(scheme, rules, rules->origin);
  status = shd_state_check(&saved, &run, error);
  shd_planner planner = {.rules = rules};
  if (!status) status = shd_settle(&planner, &rules->origin, error);
  shd_planner_free(&planner);
  return status;
}

void shd_scheme_free(shd_scheme *scheme) {
  shd_sizes_free(&scheme->rules.sizes);
  shd_region_free(&scheme->costs);
  shd_region_free(&scheme->weight_sums);
  free(scheme->runs);
  shardeal_dataset_close(scheme->ordered);
  shardeal_dataset_close(scheme->view);
  shardeal_options_destroy(scheme->options);
}
