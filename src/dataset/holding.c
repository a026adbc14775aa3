#include "dataset/holding.h"

#include "base/hash.h"
#include "cluster/limits.h"
#include "dataset/root.h"
#include "store/load.h"

#define WHAT "to hold the samples"

shd_filling_task shd_holding_task(const shd_holding *holding) {
  const shardeal_dataset *view = holding->view;
  shd_root *root = view->root;
  return (shd_filling_task){&root->store,
                            root->cluster.group.rank,
                            root->source,
                            &root->layout,
                            holding->is_whole ? NULL : &view->view,
                            .reach = view->windows ? view->windows->reach : (shd_offsets){0}};
}

static shardeal_status find_if_held(shd_holding *holding, shardeal_error *error) {
  shd_root *root = holding->view->root;
  shd_filling_task task = shd_holding_task(holding);
  holding->is_held = root->is_loaded;
  if (root->is_loaded || !root->store.capacity) return SHARDEAL_OK;
  int64_t has = shd_shard_has_view(&task, task.shard);
  shardeal_status status = shd_region_publish(&root->cluster, SHARDEAL_OK, WHAT, error);
  status = shd_allreduce(&root->cluster.job, status, WHAT, &has, 1, MPI_MIN, error);
  holding->is_held = !status && has;
  root->is_loaded = holding->is_held && holding->is_whole;
  return status;
}

shardeal_status shd_dataset_notice_store(shardeal_dataset *dataset, shardeal_error *error) {
  return find_if_held(&(shd_holding){dataset, .is_whole = true}, error);
}

/* Of the records, or with their table. */
static int64_t whole_bytes(const shd_root *root, bool spills) {
  int64_t rows[SHARDEAL_MAX_LEVELS];
  shd_rows_by_name(root->source->catalog, root->source->extent.rows, root->schema, rows);
  return shd_shard_bytes(&root->layout, root->source->extent.samples, rows, spills);
}

/* The table has an entry for each id, and costs the pages that the view's ids touch. */
static int64_t view_bytes(const shd_holding *holding, const int64_t *mean_rows) {
  const shardeal_dataset *dataset = holding->view;
  const shd_view *view = &dataset->view;
  int64_t count = shd_multiply(view->size, shd_records_per_sample(shd_holding_task(holding).reach));
  shd_range span = {0, dataset->root->source->extent.samples};
  if (view->ascends && view->size > 0) {
    shd_view_ids(view, 0, 1, &span.first);
    shd_view_ids(view, view->size - 1, 1, &span.end);
  }
  return shd_add(shd_multiply(count, shd_layout_bytes(&dataset->root->layout, 1, mean_rows)),
                 shd_min(8 * (span.end + 1 - span.first), shd_multiply(count, 4096)));
}

static shardeal_status open_store(const shd_holding *holding, shardeal_error *error) {
  shd_root *root = holding->view->root;
  if (root->store.count > 0) return SHARDEAL_OK;
  shd_id *bounds;
  int64_t all = whole_bytes(root, false);
  uint64_t key = shd_hash(root->source->identity, shd_schema_hash(root->schema));
  shardeal_status status =
      shd_find_shards(&root->cluster.group, root->source, &root->layout, &bounds, error);
  status = shd_agree(&root->cluster.job, status, WHAT, error);
  if (!status)
    status = shd_store_open_growing(&root->store, &root->cluster, &root->layout, bounds, all,
                                    holding->bytes >= all / 4 * 3, holding->is_shared ? key : 0,
                                    &root->notes, error);
  free(bounds);
  return status;
}

shardeal_status shd_holding_open(shd_holding *holding, shardeal_dataset *view, bool is_worker,
                                 shardeal_error *error) {
  shd_root *root = view->root;
  const shd_source *source = root->source;
  int64_t all = whole_bytes(root, false), mean_rows[SHARDEAL_MAX_LEVELS];
  *holding = (shd_holding){view, SHD_THROUGH_HDF5, all <= source->slab_bytes, true, .bytes = all};
  shardeal_status status = source->start_reading
                               ? source->find_access(source, root->schema, &holding->access, error)
                               : SHARDEAL_OK;
  status = shd_agree(&root->cluster.job, status, WHAT, error);
  if (!status && source->start_reading && !holding->is_small && !root->settings->spill &&
      !root->is_loaded) {
    status = shd_dataset_sample_rows(view, &holding->sample, mean_rows, error);
    holding->is_whole = !view->view.lists_ids && view->view.size == source->extent.samples;
    if (!status && !holding->is_whole)
      holding->bytes = shd_min(all, view_bytes(holding, mean_rows));
    holding->is_shared = root->cluster.job.size == 1 && root->settings->shared_memory &&
                         (is_worker || shd_local_workers() > 1);
  }
  /* What the other workers have filled in counts. */
  if (!status && holding->is_shared) status = open_store(holding, error);
  return status ? status : find_if_held(holding, error);
}

static int sharers_of(const shd_holding *holding) {
  return holding->is_shared ? (int)shd_local_workers() : 1;
}

/* A sample is not cut, so a shard may pass the mean by the largest one. Shards are cut from the
 * whole data set, so only a random view is spread evenly over them. */
int64_t shd_holding_estimate(const shd_holding *holding, const shd_row_survey *survey, int shards,
                             int64_t buffers) {
  const shd_root *root = holding->view->root;
  const shd_view *view = &holding->view->view;
  int64_t all = whole_bytes(root, false), largest = shd_largest_sample(holding->view, survey);
  int64_t shard = shd_min(all, shd_add(shd_divide_up(all, shards), largest));
  int64_t slab = shd_min(shard, shd_slab_estimate(holding->view, survey));
  /* A slab is read, and packed beside that. */
  if (root->settings->spill)
    return shd_add(shd_divide_up(whole_bytes(root, true), shards),
                   shd_max(buffers, shd_multiply(2, slab)));
  if (root->store.capacity)
    shard = shd_max(shard - root->store.shards[root->cluster.group.rank].ledger->used, 0);
  bool is_spread = !view->ascends && !view->lists_ids;
  shard = shd_min(shard, is_spread ? shd_add(holding->bytes / shards, largest) : holding->bytes);
  return shd_add(shard / sharers_of(holding), shd_max(buffers, slab));
}

shardeal_status shd_holding_check(const shd_holding *holding, int64_t need, shd_room room,
                                  shardeal_error *error) {
  const shd_root *root = holding->view->root;
  if (need <= room.bytes) return SHARDEAL_OK;
  const char *ways =
      !root->source->start_reading ? "write the arrays to a file"
      : root->settings->spill      ? "leave out the option spill"
      : holding->access != SHD_INFLATED
          ? "leave it in its files with the option hold=auto, and without loading it"
          : "it is compressed, so it can't be read at random: rewrite it without gzip by shardeal "
            "pack, keep it on each host's own disk with the option spill=DIR, read it window by "
            "window with the option shuffle=block";
  return shardeal_fail(error, SHARDEAL_ERROR_MEMORY,
                       "the data doesn't fit in memory: each rank would need %s, and %s leaves it "
                       "%s; %s, or take more hosts or fewer fields",
                       shd_format_size(need).text, room.source, shd_format_size(room.bytes).text,
                       ways);
}

shardeal_status shd_holding_prepare(const shd_holding *holding, int64_t room,
                                    shd_filling_task *task, shardeal_error *error) {
  *task = shd_holding_task(holding);
  task->most_bytes = shd_multiply(shd_max(room, 0), sharers_of(holding));
  return open_store(holding, error);
}

/* A store that is to hold all at once is read collectively, into memory of the exact size. */
shardeal_status shd_holding_load(const shd_holding *holding, int64_t room, shd_filling_task *task,
                                 shardeal_error *error) {
  shd_root *root = holding->view->root;
  shardeal_status status;
  if (holding->is_whole && root->store.count == 0) {
    *task = shd_holding_task(holding);
    status = shd_store_load(&root->store, &root->cluster, root->settings->spill, root->source,
                            &root->layout, &root->notes, error);
  } else {
    status = shd_holding_prepare(holding, room, task, error);
    if (!status) status = shd_region_publish(&root->cluster, shd_fill(task, error), WHAT, error);
  }
  root->is_loaded = !status && holding->is_whole;
  return status;
}

static shardeal_status load_if_it_fits(const shd_holding *holding, shardeal_error *error) {
  shardeal_dataset *dataset = holding->view;
  shd_cluster *cluster = &dataset->root->cluster;
  shd_room room = {0};
  shd_row_survey survey = {0};
  bool surveys = !holding->sample.levels || dataset->root->settings->memory != SHD_UNSET;
  shardeal_status status =
      surveys ? shd_dataset_survey_rows(dataset, 1, &survey, error) : SHARDEAL_OK;
  if (!status) status = shd_find_room(dataset, &room, error);
  if (!status) status = shd_cluster_check_copies(cluster, dataset->root->settings, error);
  if (!status)
    status = shd_holding_check(holding,
                               shd_holding_estimate(holding, surveys ? &survey : &holding->sample,
                                                    cluster->fewest_shards, 0),
                               room, error);
  free(survey.levels);
  status = shd_agree(&cluster->job, status, WHAT, error);
  return status ? status : shd_holding_load(holding, room.bytes, &(shd_filling_task){0}, error);
}

shardeal_status shardeal_dataset_load(shardeal_dataset *dataset, shardeal_error *error) {
  shd_holding holding = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to load the data set", error);
  status =
      shd_match(&dataset->root->cluster.job, status, "the view", dataset->view.identity, error);
  /* Samplers need the digest, and the files may be gone by then. */
  if (!status) status = shd_dataset_digest(dataset, &(shd_digest){0}, error);
  if (!status) status = shd_holding_open(&holding, dataset, false, error);
  if (!status && !holding.is_held) status = load_if_it_fits(&holding, error);
  free(holding.sample.levels);
  return shd_dataset_leave(dataset, status);
}
