#include "sampler/setup/setup.h"

#include "base/hash.h"
#include "batch/batch.h"
#include "dataset/views.h"
#include "dataset/windows.h"

#include <errno.h>
#include <unistd.h>

#define WHAT "to set up the run"

shardeal_status shd_setup_begin(shd_setup *setup, shd_team *job, shardeal_status status,
                                const shardeal_options *options, bool is_stream,
                                shardeal_error *error) {
  if (!status) status = shd_options_copy(options, &setup->options, error);
  status = shd_match_options(job, status, status ? NULL : setup->options, false, error);
  if (status) return status;
  const shd_settings *settings = setup->settings = shd_settings_of(setup->options);
  shd_rules *rules = &setup->rules;
  setup->prefetch = settings->prefetch;
  rules->epochs = is_stream ? shd_min(settings->epochs, 1) : settings->epochs;
  rules->steps = settings->steps;
  rules->fills_empty = settings->fill_empty;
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

static shardeal_status fail_too_late(const char *option, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "option %s takes effect when the data set is opened: give it there", option);
}

/* One options object often serves both calls, so only a value that comes too late is refused. */
static shardeal_status check_not_too_late(const shd_setup *setup,
                                          const shardeal_options *of_dataset,
                                          shardeal_error *error) {
  const shardeal_option_info *option;
  for (int n = 0; (option = shardeal_option_at(n)); n++) {
    const char *given = shd_options_common_text(setup->options, n);
    const char *opened = shd_options_common_text(of_dataset, n);
    if (!(option->scopes & SHARDEAL_SCOPE_TRAINING) && given &&
        shardeal_options_get(setup->options, option->name) &&
        (!opened || strcmp(given, opened) != 0))
      return fail_too_late(option->name, error);
  }
  if (setup->settings->spill && !shd_settings_of(of_dataset)->spill)
    return fail_too_late("spill", error);
  if (setup->settings->shuffle == SHD_SHUFFLE_LOCAL && shd_settings_of(of_dataset)->copies > 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "shuffle local needs a data set that was opened without copies");
  return SHARDEAL_OK;
}

static shardeal_status choose_view(shd_setup *setup, shardeal_dataset *dataset,
                                   shardeal_error *error) {
  shardeal_status status = check_not_too_late(setup, shd_dataset_options(dataset), error);
  if (!status) status = shd_dataset_narrow(dataset, setup->settings, &setup->view, error);
  if (setup->settings->windows.count) {
    shardeal_dataset *steps = setup->view;
    status = shd_agree(&setup->cluster->job, status, WHAT, error);
    if (!status) status = shd_dataset_windows(steps, status, setup->settings, &setup->view, error);
    if (setup->view != steps) shardeal_dataset_close(steps);
  }
  const char *emptied_by = shardeal_dataset_emptied_by(setup->view);
  if (!status && setup->view->view.size == 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "there are no samples in %s%s",
                           emptied_by ? "this part or subset of the data set: " : "the data set",
                           emptied_by ? emptied_by : "");
  return shd_match(&setup->cluster->job, status, "the view of the data set",
                   status ? 0 : shd_dataset_hash(setup->view), error);
}

shardeal_status shd_setup_describe(shd_setup *setup, shd_origin origin, shardeal_error *error) {
  shd_recipe_free(&setup->recipe);
  shd_delivered_free(&setup->delivered);
  shardeal_status status = shd_delivered_open(&setup->delivered, origin, error);
  return status ? status : shd_recipe_open(&setup->recipe, &setup->delivered, error);
}

static shardeal_status describe_samples(shd_setup *setup, shardeal_error *error) {
  shd_origin origin = shd_dataset_origin(setup->view, setup->settings);
  return shd_agree(&setup->cluster->job, shd_setup_describe(setup, origin, error), WHAT, error);
}

static shardeal_status resume_from_file(shd_setup *setup, shd_team *job, shardeal_status status,
                                        shardeal_error *error) {
  const char *path = setup->settings->state;
  shd_state_file file = {0};
  if (path) status = shd_state_file_read(job, status, path, false, &file, error);
  if (status || !file.exists) return status;
  shd_rules rules;
  status = shd_setup_resume(setup, file.bytes, file.size, &rules, error);
  if (!status) setup->rules = rules;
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

shardeal_status shd_setup_bind(shd_setup *setup, shardeal_dataset *dataset, int ranks,
                               shardeal_error *error) {
  setup->cluster = shd_dataset_cluster(dataset);
  shd_team *job = &setup->cluster->job;
  shd_rules *rules = &setup->rules;
  int64_t replicas = setup->settings->replicas;
  if (ranks % replicas)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "option replicas: %d rank%s can't be cut into groups of %" PRId64, ranks,
                         ranks == 1 ? "" : "s", replicas);
  rules->ranks = (int)(ranks / replicas);
  shardeal_status status = choose_view(setup, dataset, error);
  if (!status) status = describe_samples(setup, error);
  if (!status && !shd_only_fetches(setup->settings))
    status = shd_dataset_digest(dataset, &setup->digest, error);
  if (!status) status = shd_setup_order(setup, error);
  if (!status) status = shd_setup_work(setup, error);
  if (status) return status;
  status = shd_sizes_init(&rules->sizes, setup->settings, rules->ranks, rules->order.length, error);
  rules->regrouping.group =
      !status && rules->sizes.count ? shd_clamp(rules->sizes.list[0], 1, SHD_LARGEST_GROUP) : 1;
  status = resume_from_file(setup, job, status, error);
  if (!status) status = try_first_step(rules, error);
  return shd_agree(job, status, WHAT, error);
}

shd_state shd_setup_state(const shd_setup *setup, const shd_rules *rules, shd_cursor cursor) {
  const shd_source *source = shd_dataset_source(setup->view);
  const shd_order *order = &rules->order;
  bool has_blocks = order->shuffle == SHD_SHUFFLE_BLOCK;
  const shd_regrouping *regrouping = &rules->regrouping;
  shd_grid grid =
      regrouping->run ? shd_grid_at(regrouping, cursor.epoch, cursor.position) : (shd_grid){0};
  return (shd_state){.samples = (uint64_t)source->extent.samples,
                     .fingerprint = source->fingerprints[SHD_AS_OPENED],
                     .view_size = (uint64_t)setup->view->view.size,
                     .view = setup->view->view.identity,
                     .seed = order->seed,
                     .shuffle = (uint64_t)order->shuffle,
                     .replace = order->replace,
                     .length = (uint64_t)order->length,
                     .weights = setup->weights_hash,
                     .mix = setup->mix_hash,
                     .block = has_blocks ? (uint64_t)order->block : 0,
                     .window = has_blocks ? (uint64_t)order->window : 0,
                     .lanes = (uint64_t)order->lanes,
                     .shards = setup->lanes_hash,
                     .epoch = (uint64_t)cursor.epoch,
                     .position = (uint64_t)cursor.position,
                     .step = (uint64_t)cursor.step,
                     .run_step = (uint64_t)cursor.run_step,
                     .regroup = (uint64_t)regrouping->run,
                     .regroup_key =
                         grid.ignores_pad ? regrouping->key_without_pad : regrouping->key,
                     .group = (uint64_t)grid.group,
                     .base = (uint64_t)grid.base,
                     .cut = (uint64_t)grid.cut,
                     .values = setup->digest.values | 1,
                     .files = setup->digest.files,
                     .file_sizes = setup->digest.file_sizes};
}

shardeal_status shd_setup_resume(const shd_setup *setup, const void *bytes, size_t size,
                                 shd_rules *rules, shardeal_error *error) {
  const shd_settings *settings = setup->settings;
  shd_state saved;
  shardeal_status status = shd_state_decode(bytes, size, &saved, error);
  if (status) return status;
  /* What the user left open, the state settles. */
  *rules = setup->rules;
  if (settings->seed.random) rules->order.seed = saved.seed;
  if (settings->block == SHD_UNSET && saved.block) rules->order.block = (int64_t)saved.block;
  if (settings->window == SHD_UNSET && saved.window) rules->order.window = (int64_t)saved.window;
  rules->origin = (shd_cursor){(int64_t)saved.epoch, (int64_t)saved.position, (int64_t)saved.step,
                               (int64_t)saved.run_step};
  shd_state run = shd_setup_state(setup, rules, rules->origin);
  /* The order is the same with and without decoding. */
  for (int k = 0; k < SHD_FINGERPRINTS; k++)
    if (saved.fingerprint == shd_dataset_source(setup->view)->fingerprints[k])
      run.fingerprint = saved.fingerprint;
  bool ignores_pad = saved.regroup_key != rules->regrouping.key;
  run.regroup_key = ignores_pad ? rules->regrouping.key_without_pad : rules->regrouping.key;
  status = shd_state_check(&saved, &run, error);
  if (!status && rules->regrouping.run)
    shd_regrouping_resume(
        &rules->regrouping, &rules->order, rules->origin.epoch, rules->origin.position,
        (shd_grid){(int64_t)saved.group, (int64_t)saved.base, (int64_t)saved.cut, ignores_pad});
  shd_planner planner = {.rules = rules};
  if (!status) status = shd_settle(&planner, &rules->origin, error);
  shd_planner_free(&planner);
  return status;
}

void shd_setup_free(shd_setup *setup) {
  shd_row_lookup_release(setup->lookup);
  shd_recipe_free(&setup->recipe);
  shd_delivered_free(&setup->delivered);
  for (int f = 0; setup->labels && f < setup->view->schema->field_count; f++)
    shd_remap_free(&setup->labels[f].remap);
  free(setup->labels);
  shd_sizes_free(&setup->rules.sizes);
  shd_region_free(&setup->costs);
  shd_region_free(&setup->weight_sums);
  free(setup->runs);
  shardeal_dataset_close(setup->ordered);
  shardeal_dataset_close(setup->view);
  shardeal_options_destroy(setup->options);
}
