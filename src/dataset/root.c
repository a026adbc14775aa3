/* The life of a root and its views. */
#include "dataset/root.h"

#define WHAT "to open the data set"

// NOLINTNEXTLINE(misc-no-recursion): as deep as concatenations are nested
static void free_root(shd_root *root) {
  if (!root) return;
  for (shd_kept_table *table; (table = root->tables); free(table)) {
    root->tables = table->next;
    shd_region_free(&table->region);
  }
  shd_source_close(root->source);
  for (int p = 0; p < root->part_count; p++) {
    if (root->parts) shardeal_dataset_close(root->parts[p]);
    if (root->files) shd_source_close(root->files[p]);
  }
  free(root->parts);
  free(root->pieces);
  free(root->files);
  shd_store_free(&root->store);
  shd_layout_free(&root->layout);
  shardeal_schema_destroy(root->schema);
  shardeal_options_destroy(root->options);
  shd_cluster_close(&root->cluster);
  pthread_mutex_destroy(&root->lock);
  free(root);
}

static void free_windows(shd_windows *windows) {
  if (!windows) return;
  for (int w = 0; w < windows->count; w++) free(windows->offsets[w].values);
  free(windows->reach.values);
  free(windows->is_anchor);
  free(windows);
}

// NOLINTNEXTLINE(misc-no-recursion)
void shardeal_dataset_close(shardeal_dataset *dataset) {
  while (dataset && atomic_fetch_sub(&dataset->references, 1) == 1) {
    shardeal_dataset *parent = dataset->parent;
    if (!parent) free_root(dataset->root);
    shd_region_free(&dataset->ids);
    shardeal_schema_destroy(dataset->schema);
    shd_region_free(&dataset->values);
    free(dataset->from);
    free_windows(dataset->own_windows);
    free(dataset);
    dataset = parent;
  }
}

shardeal_status shd_keep_if_whole(shardeal_dataset **dataset, shardeal_status status) {
  if (status) {
    shardeal_dataset_close(*dataset);
    *dataset = NULL;
  }
  return status;
}

shardeal_status shd_dataset_begin(MPI_Comm comm, const shardeal_options *options,
                                  shardeal_dataset **dataset, shardeal_error *error) {
  shd_cluster cluster = {0};
  *dataset = NULL;
  shardeal_status status = shd_team_open(comm, shd_options_timeout(options), &cluster.job, error);
  if (status) return status;
  shardeal_options *copy = NULL;
  status = shd_options_copy(options, &copy, error);
  shardeal_dataset *made = shd_allocate(1, sizeof *made, &status, error);
  shd_root *root = shd_allocate(1, sizeof *root, &status, error);
  status = shd_match_options(&cluster.job, status, copy, true, error);
  status = shd_match(&cluster.job, status, "the presence of the option spill",
                     !status && shd_settings_of(copy)->spill, error);
  if (!status) status = shd_cluster_open(&cluster, status, shd_settings_of(copy), error);
  if (status || !root) {
    shd_cluster_close(&cluster);
    shardeal_options_destroy(copy);
    free(root);
    free(made);
    return status;
  }
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&root->lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
  root->cluster = cluster;
  root->options = copy;
  root->settings = shd_settings_of(copy);
  atomic_init(&made->references, 1);
  made->root = root;
  *dataset = made;
  return SHARDEAL_OK;
}

shardeal_status shd_dataset_end(shardeal_dataset **dataset, shardeal_status status,
                                shardeal_error *error) {
  shardeal_dataset *whole = *dataset;
  shd_root *root = whole->root;
  if (!status) status = shardeal_schema_copy(root->schema, &whole->schema, error);
  if (!status) {
    whole->view = shd_view_whole(root->source->extent.samples);
    whole->from = shd_allocate(root->schema->field_count, sizeof *whole->from, &status, error);
  }
  for (int f = 0; !status && f < root->schema->field_count; f++) whole->from[f].stored = f;
  return shd_keep_if_whole(dataset, shd_agree(&root->cluster.job, status, WHAT, error));
}
