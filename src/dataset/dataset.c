#include "dataset/dataset.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/roles.h"
#include "dataset/root.h"
#include "source/fingerprint.h"

#define PATIENCE_SECONDS 1.0
#define PATIENCE_ROUNDS 32 /* on a busy host a second may hold only a few */

shardeal_dataset *shd_dataset_retain(shardeal_dataset *dataset) {
  atomic_fetch_add(&dataset->references, 1);
  return dataset;
}

shd_cluster *shd_dataset_cluster(const shardeal_dataset *dataset) {
  return &dataset->root->cluster;
}

shd_notes *shd_dataset_notes(const shardeal_dataset *dataset) {
  return &dataset->root->notes;
}

const shardeal_options *shd_dataset_options(const shardeal_dataset *dataset) {
  return dataset->root->options;
}

const shd_source *shd_dataset_source(const shardeal_dataset *dataset) {
  return dataset->root->source;
}

const shd_layout *shd_dataset_layout(const shardeal_dataset *dataset) {
  return &dataset->root->layout;
}

const shd_store *shd_dataset_store(const shardeal_dataset *dataset) {
  return dataset->root->is_loaded ? &dataset->root->store : NULL;
}

shardeal_status shd_dataset_digest(shardeal_dataset *dataset, shd_digest *digest,
                                   shardeal_error *error) {
  shd_root *root = dataset->root;
  shardeal_status status = SHARDEAL_OK;
  if (!root->has_digest)
    status = root->source->digest(root->source, &root->cluster.job, SHD_DIGEST_BYTES, &root->digest,
                                  error);
  root->has_digest = !status;
  *digest = root->digest;
  return status;
}

uint64_t shd_dataset_hash(const shardeal_dataset *dataset) {
  uint64_t hash = shd_hash(shd_schema_hash(dataset->schema), dataset->view.identity);
  for (int f = 0; f < dataset->schema->field_count; f++)
    hash = shd_hash(hash, (uint64_t)dataset->from[f].stored);
  return shd_hash(hash, dataset->added_hash);
}

static void lock(shd_root *root, const shardeal_options *options) {
  pthread_mutex_lock(&root->lock);
  if (root->calls++ > 0) return;
  shd_cluster_set_timeout(
      &root->cluster,
      shd_options_timeout(shardeal_options_get(options, "timeout") ? options : root->options));
}

/* What the threads that hold the ranks' locks have come for. Each pair is a number and its
 * complement, so that their maxima show whether the ranks differ. */
typedef struct purpose {
  int64_t call[2], view[2], is_impatient;
  int64_t of_rank_0; /* a hash of its call and view */
} purpose;

/* Threads may reach the lock in another order on another rank. Those that differ from rank 0's let
 * another thread try. Views that go on differing are left to the call, which says so. */
shardeal_status shd_dataset_enter(shardeal_dataset *dataset, const shardeal_options *options,
                                  const char *call, shardeal_error *error) {
  shd_root *root = dataset->root;
  shd_team *job = &root->cluster.job;
  lock(root, options);
  if (root->calls > 1 || job->size == 1) return SHARDEAL_OK;
  int64_t name = (int64_t)shd_hash_text(0, call), view = (int64_t)shd_dataset_hash(dataset);
  int64_t own = (int64_t)shd_hash((uint64_t)name, (uint64_t)view);
  double since = 0;
  for (int round = 0;; round++) {
    if (round == 1) since = shd_now();
    bool has_waited = round > PATIENCE_ROUNDS && shd_now() - since > PATIENCE_SECONDS;
    purpose all = {
        {name, ~name}, {view, ~view}, job->rank == 0 && has_waited, job->rank ? INT64_MIN : own};
    shardeal_status status = shd_allreduce(job, SHARDEAL_OK, call, (int64_t *)&all,
                                           sizeof all / sizeof name, MPI_MAX, error);
    bool is_same_call = all.call[0] == ~all.call[1];
    if (status || (is_same_call && (all.view[0] == ~all.view[1] || all.is_impatient)))
      return status;
    if (all.is_impatient)
      return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                           "the ranks are in different collective calls on one data set or its "
                           "views; all must make those in the same order, also from threads");
    if (all.of_rank_0 == own) continue;
    shd_dataset_leave(dataset, status);
    shd_sleep(1e-3);
    lock(root, options);
  }
}

shardeal_status shd_dataset_leave(shardeal_dataset *dataset, shardeal_status status) {
  dataset->root->calls--;
  pthread_mutex_unlock(&dataset->root->lock);
  return status;
}

shd_origin shd_dataset_origin(const shardeal_dataset *dataset, const shd_settings *settings) {
  shd_root *root = dataset->root;
  return (shd_origin){.layout = &root->layout,
                      .view = dataset->schema,
                      .from = dataset->from,
                      .catalog = root->source->catalog,
                      .settings = settings,
                      .notes = &root->notes,
                      .source_names = root->source->part_names,
                      .source_count = root->part_count,
                      .reach = dataset->windows ? dataset->windows->reach : (shd_offsets){0}};
}

/* The nearest view that has the field, or NULL for the catalog. A parent's counts only if the field
 * was assigned or converted, since it may be another field under that name. */
static const shardeal_dataset *find_owner(const shardeal_dataset *dataset, const char *name,
                                          int *field) {
  for (const shardeal_dataset *view = dataset; view; view = view->parent) {
    int f = *field = shardeal_schema_find_field(view->schema, name);
    if (f < 0) continue;
    shd_provenance from = view->from[f];
    if (view == dataset || from.offsets || from.assigned || from.factor != 0) return view;
  }
  return NULL;
}

static shardeal_status locate(const shd_root *root, const shardeal_dataset *view, int f,
                              const char *name, shd_whereabouts *found, shardeal_error *error) {
  const shardeal_schema *catalog = root->source->catalog;
  double factor = view ? view->from[f].factor : 0;
  if (view && view->from[f].offsets)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "field '%s' is a window; this takes a field as it was before the windows",
                         name);
  if (view && view->from[f].assigned) {
    *found =
        (shd_whereabouts){view->schema, &view->schema->fields[f], view->from[f].assigned, factor};
    return SHARDEAL_OK;
  }
  if (view) name = root->schema->fields[view->from[f].stored].name;
  shardeal_status status = shd_schema_need_field(catalog, name, &f, error);
  *found = (shd_whereabouts){catalog, shardeal_schema_field(catalog, f), NULL, factor};
  if (status || !catalog->standings[f].is_barred) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "field '%s' was left out at opening, and can't be read as it is; name it in "
                       "the option fields",
                       name);
}

shardeal_status shd_dataset_find(const shardeal_dataset *dataset, const char *name,
                                 shd_whereabouts *found, shardeal_error *error) {
  int field = -1;
  const shardeal_dataset *view = find_owner(dataset, name, &field);
  return locate(dataset->root, view, field, name, found, error);
}

shardeal_status shd_dataset_find_flag(const shardeal_dataset *dataset, const char *name,
                                      shd_whereabouts *flag, shardeal_error *error) {
  int number;
  const shardeal_dataset *view = find_owner(dataset, name, &number);
  const shardeal_schema *schema = view ? view->schema : dataset->root->source->catalog;
  const shardeal_field *field = shd_field_named(schema, name);
  *flag = (shd_whereabouts){0};
  if (!field || field->presence < 0) return SHARDEAL_OK;
  return locate(dataset->root, view, field->presence, schema->fields[field->presence].name, flag,
                error);
}

shardeal_status shd_dataset_find_role(const shardeal_dataset *dataset, shardeal_field_role role,
                                      const char **name, shardeal_error *error) {
  const shardeal_schema *schema = dataset->schema, *catalog = dataset->root->source->catalog;
  int field;
  bool is_lost = schema->left_out >> role & 1 && !shd_role_holders(catalog, role, &field);
  if (!is_lost && !shd_role_holders(schema, role, &field)) schema = catalog;
  shardeal_status status = shardeal_schema_find_role(schema, role, &field, error);
  *name = status || field < 0 ? NULL : schema->fields[field].name;
  return status;
}

shardeal_status shd_check_id_list(const shd_id *ids, int64_t count, shardeal_error *error) {
  if (count == 0 || (count > 0 && ids)) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the ids are missing, or the count of ids is negative: it is %" PRId64,
                       count);
}

shardeal_status shd_dataset_check_id(const shardeal_dataset *dataset, shd_id id,
                                     shardeal_error *error) {
  const shd_root *root = dataset->root;
  if (id >= 0 && id < root->source->extent.samples)
    return !dataset->windows || shd_has_bit(dataset->windows->is_anchor, id)
               ? SHARDEAL_OK
               : shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                               "the id %" PRId64 " is no anchor of the view's windows", id);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the id %" PRId64 " is out of range: the data set has %" PRId64 " samples",
                       id, root->source->extent.samples);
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

double shardeal_dataset_cutoff(const shardeal_dataset *dataset) {
  return dataset->schema->cutoff;
}

const char *shardeal_dataset_part_name(const shardeal_dataset *dataset, int number) {
  const shd_source *source = dataset->root->source;
  return number >= 0 && number < source->part_count ? source->part_names[number] : NULL;
}

uint64_t shardeal_dataset_fingerprint(const shardeal_dataset *dataset) {
  return dataset->root->source->fingerprints[SHD_AS_OPENED];
}

const char *shardeal_dataset_note(const shardeal_dataset *dataset, int number) {
  return shd_note_at(&dataset->root->notes, number);
}
