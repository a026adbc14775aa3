/* Opening, loading, describing and closing a data set. */
#include "store/dataset.h"

#include "store/room.h"

#define WHAT "to open the data set"
#define SLAB_BYTES (8 * SHD_MIB) /* large for a parallel file system, and small beside a shard */

static void free_root(shd_root *root) {
  if (!root) return;
  for (int l = 0; l < SHARDEAL_MAX_LEVELS; l++) shd_region_free(&root->row_counts[l]);
  shd_store_free(&root->store);
  shd_layout_free(&root->layout);
  shardeal_schema_destroy(root->schema);
  if (root->source) root->source->close(root->source);
  shardeal_options_destroy(root->options);
  shd_cluster_close(&root->cluster);
  free(root);
}

shardeal_dataset *shd_dataset_retain(shardeal_dataset *dataset) {
  atomic_fetch_add(&dataset->references, 1);
  return dataset;
}

void shardeal_dataset_close(shardeal_dataset *dataset) {
  while (dataset && atomic_fetch_sub(&dataset->references, 1) == 1) {
    shardeal_dataset *parent = dataset->parent;
    if (!parent) free_root(dataset->root);
    shd_region_free(&dataset->ids);
    shardeal_schema_destroy(dataset->schema);
    free(dataset->stored);
    free(dataset);
    dataset = parent;
  }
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
  if (!status) status = shd_cluster_open(&cluster, status, shd_settings_of(copy), error);
  if (status || !root) {
    shd_cluster_close(&cluster);
    shardeal_options_destroy(copy);
    free(root);
    free(made);
    return status;
  }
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
    whole->stored = shd_allocate(root->schema->field_count, sizeof *whole->stored, &status, error);
  }
  for (int f = 0; !status && f < root->schema->field_count; f++) whole->stored[f] = f;
  status = shd_agree(&root->cluster.job, status, WHAT, error);
  if (status) {
    shardeal_dataset_close(whole);
    *dataset = NULL;
  }
  return status;
}

shardeal_status shardeal_dataset_open(MPI_Comm comm, const char *const *paths, int path_count,
                                      const shardeal_options *options, shardeal_dataset **dataset,
                                      shardeal_error *error) {
  shardeal_status status = shd_dataset_begin(comm, options, dataset, error);
  if (!*dataset) return status;
  shd_root *root = (*dataset)->root;
  status = shd_files_open(&root->cluster.job, status, paths, path_count, root->settings,
                          &root->files, &root->schema, &root->notes, error);
  if (root->files) {
    root->source = &root->files->source;
    root->files->slab_bytes = shd_buffer_size_under_cap(root->settings, SLAB_BYTES);
  }
  if (!status) status = shd_layout_init(&root->layout, root->schema, error);
  return shd_dataset_end(dataset, status, error);
}

shardeal_status shardeal_dataset_load(shardeal_dataset *dataset, shardeal_error *error) {
  shd_root *root = dataset->root;
  if (root->store.count > 0) return SHARDEAL_OK;
  shd_room room;
  shardeal_status status = shd_find_room(root, &room, error);
  if (!status) status = shd_cluster_check_copies(&root->cluster, root->settings, error);
  if (!status) status = shd_check_store_fits(root, room, 0, error);
  status = shd_agree(&root->cluster.job, status, "to load the data set", error);
  if (status) return status;
  return shd_store_load(&root->store, &root->cluster, root->files, &root->layout, &root->notes,
                        error);
}

int64_t shardeal_dataset_size(const shardeal_dataset *dataset) {
  return dataset->view.size;
}

const shardeal_schema *shardeal_dataset_schema(const shardeal_dataset *dataset) {
  return dataset->schema;
}

int64_t shardeal_dataset_total_rows(const shardeal_dataset *dataset, const char *level) {
  const shd_source *source = dataset->root->source;
  if (level && strcmp(level, SHD_SAMPLE_LEVEL) == 0) return source->extent.samples;
  int number = shardeal_schema_find_level(source->catalog, level);
  return number < 0 ? -1 : source->extent.rows[number];
}

int64_t shardeal_dataset_total_bytes(const shardeal_dataset *dataset) {
  const shd_root *root = dataset->root;
  int64_t rows[SHARDEAL_MAX_LEVELS];
  shd_rows_by_name(root->source->catalog, root->source->extent.rows, root->schema, rows);
  return shd_stored_bytes(root->schema, root->source->extent.samples, rows);
}

uint64_t shardeal_dataset_fingerprint(const shardeal_dataset *dataset) {
  return dataset->root->source->fingerprint;
}

const char *shardeal_dataset_note(const shardeal_dataset *dataset, int number) {
  const shd_notes *notes = &dataset->root->notes;
  return number >= 0 && number < notes->count ? notes->text[number] : NULL;
}

const char *shd_dataset_stored_name(const shardeal_dataset *dataset, const char *name) {
  int field = shardeal_schema_find_field(dataset->schema, name);
  return field < 0 ? name : dataset->root->schema->fields[dataset->stored[field]].name;
}

shardeal_status shd_root_check_id(const shd_root *root, int64_t id, shardeal_error *error) {
  if (id >= 0 && id < root->source->extent.samples) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the id %" PRId64 " is out of range: the data set has %" PRId64 " samples",
                       id, root->source->extent.samples);
}
