/* Opening files as a data set. */
#include "base/units.h"
#include "dataset/concat.h"
#include "dataset/room.h"
#include "source/files/files.h"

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
