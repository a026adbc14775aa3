/* Opening a sampler on a data set. */
#include "sampler/sampler.h"

#include "sampler/footprint.h"
#include "sampler/state_file.h"

#define WHAT "to open the sampler"

static shardeal_status note_largest(void *largest, const int64_t *labels, int64_t count,
                                    shardeal_error *error) {
  for (int64_t i = 0; i < count; i++) {
    if (labels[i] < 0)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the label %" PRId64
                           " is out of range: one-hot needs labels from 0, which "
                           "the option remap makes",
                           labels[i]);
    *(int64_t *)largest = shd_max(*(int64_t *)largest, labels[i]);
  }
  return SHARDEAL_OK;
}

static shardeal_status count_classes(shd_root *root, const char *field, int64_t *classes,
                                     shardeal_error *error) {
  int64_t largest = 0;
  shardeal_status status = shd_root_scan_labels(root, field, note_largest, &largest, error);
  status = shd_allreduce(&root->cluster.job, status, WHAT, &largest, 1, MPI_MAX, error);
  *classes = shd_add(largest, 1);
  return status;
}

static shardeal_status note_values(void *remap, const int64_t *labels, int64_t count,
                                   shardeal_error *error) {
  return shd_remap_add(remap, labels, count, error);
}

/* Shares follow one another in rank order, so first appearances do if the ranks take turns. A rank
 * that has nothing new by then is passed over, so a small vocabulary takes few turns. */
static shardeal_status build_remap(shd_root *root, const char *field, shd_remap *remap,
                                   shardeal_error *error) {
  shd_team *job = &root->cluster.job;
  shd_remap own = {0};
  shd_buffer told = {0};
  shardeal_status status = shd_root_scan_labels(root, field, note_values, &own, error);
  int64_t *unknown = own.values.data, unknown_count = own.count;
  for (;;) {
    int64_t kept = 0;
    for (int64_t i = 0; !status && i < unknown_count; i++)
      if (unknown[i] != 0 && shd_remap_number(remap, unknown[i]) == 0) unknown[kept++] = unknown[i];
    unknown_count = kept;
    int64_t speaker = kept ? job->rank : job->size, count = kept;
    status = shd_allreduce(job, status, WHAT, &speaker, 1, MPI_MIN, error);
    if (status || speaker == job->size) break;
    status = shd_broadcast(job, status, WHAT, &count, sizeof count, (int)speaker, error);
    int64_t *values = speaker == job->rank
                          ? unknown
                          : shd_buffer_reserve(&told, count, sizeof *values, &status, error);
    status = shd_broadcast(job, status, WHAT, values, count * (int64_t)sizeof *values, (int)speaker,
                           error);
    if (!status) status = shd_remap_add(remap, values, count, error);
  }
  shd_remap_free(&own);
  shd_buffer_free(&told);
  return status;
}

static shardeal_status make_recipe(shardeal_sampler *sampler, shardeal_error *error) {
  const shardeal_dataset *view = sampler->scheme.view;
  shd_root *root = view->root;
  shd_recipe *recipe = &sampler->recipe;
  shardeal_status status = shd_recipe_start(recipe, &root->layout, view->schema, view->stored,
                                            sampler->scheme.settings, error);
  status = shd_agree(&root->cluster.job, status, WHAT, error);
  for (int f = 0; !status && f < view->schema->field_count; f++) {
    shd_ingredient *ingredient = &recipe->ingredients[f];
    const char *stored = root->schema->fields[ingredient->stored].name;
    if (ingredient->is_remapped) status = build_remap(root, stored, &ingredient->remap, error);
    if (status || !ingredient->is_one_hot || ingredient->classes) continue;
    if (ingredient->is_remapped)
      ingredient->classes = ingredient->remap.count;
    else
      status = count_classes(root, stored, &ingredient->classes, error);
  }
  if (!status) status = shd_recipe_finish(recipe, sampler->scheme.settings, error);
  return shd_agree(&root->cluster.job, status, WHAT, error);
}

/* The block shuffle reads the files, and so does an unshuffled pass that doesn't fit, with whatever
 * window does. Data that is in memory already serves any order. */
static shardeal_status choose_supply(shardeal_sampler *sampler, shd_room room,
                                     shardeal_error *error) {
  shd_scheme *scheme = &sampler->scheme;
  const shd_root *root = scheme->view->root;
  shd_order *order = &scheme->rules.order;
  int shards = root->cluster.fewest_shards;
  int64_t extra = shd_add(shd_buffer_estimate(scheme, shards),
                          shd_table_bytes(scheme) / root->cluster.machine.size);
  shardeal_status fits = shd_check_store_fits(root, room, extra, error);
  int64_t stays =
      order->shuffle == SHD_SHUFFLE_BLOCK || (order->shuffle == SHD_SHUFFLE_NONE && fits);
  shardeal_status status =
      shd_allreduce(&sampler->control, SHARDEAL_OK, WHAT, &stays, 1, MPI_MAX, error);
  sampler->supply.is_from_files = stays;
  if (status || !stays) return status ? status : fits;
  if (order->shuffle == SHD_SHUFFLE_NONE && scheme->settings->window == SHD_UNSET) {
    order->window = shd_clamp(shd_largest_window(scheme, room), 1, order->window);
    status = shd_allreduce(&sampler->control, SHARDEAL_OK, WHAT, &order->window, 1, MPI_MIN, error);
  }
  sampler->supply.room = room;
  return status ? status : shd_check_window_fits(scheme, order->window, room, error);
}

static shardeal_status provide(shardeal_sampler *sampler, shardeal_error *error) {
  shd_root *root = sampler->scheme.view->root;
  if (root->store.count > 0) return SHARDEAL_OK;
  shd_room room;
  shardeal_status status = shd_find_room(root, &room, error);
  if (!status) status = shd_cluster_check_copies(&root->cluster, root->settings, error);
  if (!status) status = choose_supply(sampler, room, error);
  status = shd_agree(&root->cluster.job, status, WHAT, error);
  if (status || sampler->supply.is_from_files) return status;
  return shd_store_load(&root->store, &root->cluster, root->files, &root->layout, &root->notes,
                        error);
}

static shardeal_status note_crowded_threads(shardeal_sampler *sampler, shardeal_status status,
                                            shardeal_error *error) {
  shd_root *root = sampler->scheme.view->root;
  int threads = shd_cluster_threads(&root->cluster, sampler->scheme.settings),
      cores = root->cluster.cores;
  int64_t worst = threads > cores ? (int64_t)threads << 32 | cores : 0;
  status = shd_allreduce(&root->cluster.job, status, WHAT, &worst, 1, MPI_MAX, error);
  if (!status && worst)
    shd_note(&root->notes,
             "a rank has %d threads, but is bound to %d core%s; lift the binding with mpirun's "
             "--bind-to none or --map-by slot:PE=N, or with srun's --cpus-per-task",
             (int)(worst >> 32), (int)(worst & INT32_MAX), (worst & INT32_MAX) == 1 ? "" : "s");
  return status;
}

static shardeal_status prepare(shardeal_sampler *sampler, shardeal_dataset *dataset,
                               shardeal_error *error) {
  shd_scheme *scheme = &sampler->scheme;
  shd_team *job = &dataset->root->cluster.job;
  shd_place place = scheme->settings->as_rank.ranks ? scheme->settings->as_rank
                                                    : (shd_place){job->rank, job->size};
  sampler->supply =
      (shd_supply){.scheme = scheme, .rank = (int)place.rank, .meters = &sampler->meters};
  shardeal_status status = shd_scheme_bind(scheme, dataset, (int)place.ranks, error);
  if (status) return status;
  if (scheme->settings->state && place.rank == 0 &&
      !shd_run_is_over(&scheme->rules, scheme->rules.origin))
    status = shd_state_file_check(scheme->settings->state, error);
  status = note_crowded_threads(sampler, status, error);
  if (!status) status = make_recipe(sampler, error);
  const shardeal_schema *schema = scheme->view->schema;
  for (int l = 0; !status && scheme->settings->as_rank.ranks && l < schema->level_count; l++)
    status = shardeal_dataset_row_counts(dataset, schema->levels[l], &sampler->supply.row_counts[l],
                                         error);
  return status ? status : provide(sampler, error);
}

static shardeal_status open_sampler(shardeal_dataset *dataset, const shardeal_options *options,
                                    shardeal_sampler **sampler, shardeal_error *error) {
  shd_cluster *cluster = &dataset->root->cluster;
  shardeal_status status = shd_sampler_begin(&cluster->job, options, false, sampler, error);
  if (!*sampler) return status;
  shd_feed *feed = NULL;
  status = prepare(*sampler, dataset, error);
  if (!status)
    status = shd_dataset_feed_open(&(*sampler)->supply, (*sampler)->scheme.rules.origin, NULL,
                                   &feed, error);
  return shd_sampler_end(sampler, cluster, status, feed, error);
}

/* Opening works on the data set's teams, so they take the sampler's time-out for that long. */
shardeal_status shardeal_sampler_open(shardeal_dataset *dataset, const shardeal_options *options,
                                      shardeal_sampler **sampler, shardeal_error *error) {
  shd_root *root = dataset->root;
  if (shardeal_options_get(options, "timeout"))
    shd_cluster_set_timeout(&root->cluster, shd_options_timeout(options));
  shardeal_status status = open_sampler(dataset, options, sampler, error);
  shd_cluster_set_timeout(&root->cluster, root->settings->timeout);
  return status;
}
