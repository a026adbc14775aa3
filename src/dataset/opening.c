#include "dataset/opening.h"

#include "base/units.h"
#include "dataset/concat.h"
#include "dataset/sizes.h"
#include "source/files/files.h"
#include "store/load.h"

static shardeal_status open_like_files(shd_root *root, const char *const *paths, int count,
                                       shardeal_error *error) {
  const shd_settings *settings = root->settings;
  shd_opened_files opened = {0};
  shardeal_status status = shd_files_open(&root->cluster, paths, count, settings,
                                          shd_slab_bytes(settings), &opened, &root->notes, error);
  if (!status && opened.differ) {
    status = shd_join_like_files(root, paths, count, opened.source, error);
    shd_source_close(opened.source);
    shardeal_schema_destroy(opened.chosen);
    return status;
  }
  root->source = opened.source;
  root->schema = opened.chosen;
  if (status) return status;
  return shd_check_declared(&root->source->catalog, 1, &settings->roles, &settings->units, error);
}

shardeal_status shardeal_dataset_open(MPI_Comm comm, const char *const *paths, int path_count,
                                      const shardeal_options *options, shardeal_dataset **dataset,
                                      shardeal_error *error) {
  shardeal_status status = shd_dataset_begin(comm, options, dataset, error);
  if (!*dataset) return status;
  shd_root *root = (*dataset)->root;
  status = root->settings->fills_missing ? shd_open_differing_files(root, paths, path_count, error)
                                         : open_like_files(root, paths, path_count, error);
  if (!status) status = shd_layout_init(&root->layout, root->schema, error);
  return shd_dataset_end(dataset, status, error);
}

shardeal_status shd_dataset_load(shardeal_dataset *dataset, shardeal_status status,
                                 shardeal_error *error) {
  shd_root *root = dataset->root;
  if (!status) status = shd_cluster_check_copies(&root->cluster, root->settings, error);
  status = shd_agree(&root->cluster.job, status, "to load the data set", error);
  return status ? status
                : shd_store_load(&root->store, &root->cluster, root->settings->spill, root->source,
                                 &root->layout, &root->notes, error);
}

static shardeal_status load_if_it_fits(shardeal_dataset *dataset, shardeal_error *error) {
  shd_root *root = dataset->root;
  shd_room room;
  shd_row_survey survey = {0};
  shardeal_status status = shd_dataset_survey_rows(dataset, 1, &survey, error);
  if (!status) status = shd_find_room(dataset, &room, error);
  if (!status)
    status = shd_check_store_fits(
        dataset, shd_store_estimate(dataset, &survey, root->cluster.fewest_shards, 0), room, error);
  free(survey.levels);
  return shd_dataset_load(dataset, status, error);
}

shardeal_status shardeal_dataset_load(shardeal_dataset *dataset, shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to load the data set", error);
  /* Samplers need the digest, and the files may be gone by then. */
  if (!status) status = shd_dataset_digest(dataset, &(shd_digest){0}, error);
  if (!status && !shd_dataset_store(dataset)) status = load_if_it_fits(dataset, error);
  return shd_dataset_leave(dataset, status);
}
