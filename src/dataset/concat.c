/* Several data sets, or files that differ in their fields, as one. */
#include "dataset/concat.h"

#include "base/hash.h"
#include "base/roles.h"
#include "base/units.h"
#include "dataset/room.h"
#include "source/files/files.h"
#include "source/joined.h"

#include <stdio.h>

#define WHAT "to join data sets"
#define BAD SHARDEAL_ERROR_ARGUMENT

/* Views */

static shardeal_status check_parts(shardeal_dataset *const *parts, const char *const *names,
                                   int count, uint64_t *hash, shardeal_error *error) {
  const shd_team *job = &parts[0]->root->cluster.job;
  for (int p = 0; p < count; p++) {
    int likeness = MPI_UNEQUAL;
    if (!parts[p] || (names && !names[p]))
      return shardeal_fail(error, BAD, "part %d, or its name, is NULL", p);
    if (parts[p]->windows)
      return shardeal_fail(error, BAD, "part %d has windows; join first, and make the windows then",
                           p);
    shd_mpi_enter(job);
    shd_mpi_leave(job, MPI_Comm_compare(job->comm, parts[p]->root->cluster.job.comm, &likeness),
                  NULL);
    if (likeness != MPI_IDENT && likeness != MPI_CONGRUENT)
      return shardeal_fail(error, BAD, "part %d was opened on other ranks than part 0", p);
    *hash = shd_hash(shd_hash(*hash, shd_dataset_hash(parts[p])),
                     parts[p]->root->source->fingerprints[SHD_AS_OPENED]);
  }
  return SHARDEAL_OK;
}

static shardeal_status describe_part(const shardeal_dataset *view, const shd_settings *declared,
                                     shd_part *part, shardeal_error *error) {
  part->source = view->root->source;
  part->tables_hash = view->added_hash;
  shardeal_status status = shardeal_schema_copy(view->schema, &part->schema, error);
  if (!status && declared)
    status = shd_schema_declare(part->schema, &declared->roles, &declared->units, error);
  part->fields = shd_allocate(view->schema->field_count, sizeof *part->fields, &status, error);
  for (int f = 0; !status && f < view->schema->field_count; f++) {
    shd_provenance from = view->from[f];
    const char *stored = from.assigned ? NULL : view->root->schema->fields[from.stored].name;
    part->fields[f] = (shd_part_field){stored, from.assigned, from.factor};
  }
  return status;
}

/* `declared` is NULL unless the call has options of its own. */
static shardeal_status join_sources(shd_root *root, const char *const *names,
                                    const shd_settings *declared, shardeal_error *error) {
  int count = root->part_count;
  shardeal_status status = SHARDEAL_OK;
  shd_part *parts =
      shd_joined_open(count, shd_slab_bytes(root->settings), &root->source, &status, error);
  shardeal_schema **schemas = shd_allocate(count, sizeof(shardeal_schema *), &status, error);
  for (int p = 0; !status && p < count; p++) {
    char number[24];
    snprintf(number, sizeof number, "part %d", p);
    status = describe_part(root->parts[p], declared, &parts[p], error);
    root->source->part_names[p] = shd_duplicate_text(names ? names[p] : number, &status, error);
    schemas[p] = parts[p].schema;
  }
  if (!status && declared)
    status = shd_check_declared(schemas, count, &declared->roles, &declared->units, error);
  free(schemas);
  return status ? status : shd_joined_join(root->source, true, error);
}

static shardeal_status join_parts(shd_root *root, shardeal_dataset *const *parts,
                                  const char *const *names, int count, bool has_options,
                                  shardeal_error *error) {
  uint64_t hash = 0;
  shardeal_status status = check_parts(parts, names, count, &hash, error);
  root->parts = shd_allocate(count, sizeof(shardeal_dataset *), &status, error);
  root->pieces = shd_allocate(count, sizeof *root->pieces, &status, error);
  status = shd_match(&root->cluster.job, status, "the list of data sets", hash, error);
  for (; !status && root->part_count < count; root->part_count++)
    root->parts[root->part_count] = shd_dataset_retain(parts[root->part_count]);
  if (!status) status = join_sources(root, names, has_options ? root->settings : NULL, error);
  if (!status && root->settings->copies > 1 && !root->source->start_reading)
    return shardeal_fail(error, BAD, "option copies needs files, and a part was made from arrays");
  if (!status) status = shardeal_schema_copy(root->source->catalog, &root->schema, error);
  return status ? status : shd_layout_init(&root->layout, root->schema, error);
}

static shd_view join_views(shd_root *root) {
  int64_t place = 0;
  for (int p = 0; p < root->part_count; place += root->parts[p++]->view.size)
    root->pieces[p] = (shd_view_piece){place, &root->parts[p]->view, root->source->part_starts[p]};
  return shd_view_joined(root->pieces, root->part_count, root->source->extent.samples);
}

static shardeal_status concat(shardeal_dataset *const *parts, const char *const *names, int count,
                              const shardeal_options *options, shardeal_dataset **dataset,
                              shardeal_error *error) {
  const shd_root *first = parts[0]->root;
  shardeal_status status = shd_dataset_begin(first->cluster.job.comm,
                                             options ? options : first->options, dataset, error);
  if (!*dataset) return status;
  shd_root *root = (*dataset)->root;
  if (options && root->settings->fields.count)
    status = shardeal_fail(error, BAD,
                           "option fields: choose the fields of the parts, or of the result");
  status = shd_dataset_end(
      dataset, status ? status : join_parts(root, parts, names, count, options, error), error);
  if (*dataset) (*dataset)->view = join_views(root);
  return status;
}

shardeal_status shardeal_dataset_concat(shardeal_dataset *const *parts, const char *const *names,
                                        int count, const shardeal_options *options,
                                        shardeal_dataset **dataset, shardeal_error *error) {
  *dataset = NULL;
  if (count < 1 || !parts || !parts[0])
    return shardeal_fail(error, BAD, "there is no data set to join");
  shardeal_status status = shd_dataset_enter(parts[0], options, WHAT, error);
  return shd_dataset_leave(parts[0],
                           status ? status : concat(parts, names, count, options, dataset, error));
}

/* Files */

/* Those of the named fields that a schema has, each with its flag. */
static shardeal_status keep_named(const shardeal_schema *schema, const char *const *names,
                                  int count, shardeal_schema **kept, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char **had = shd_allocate(count, sizeof *had, &status, error);
  int found = 0;
  for (int i = 0; had && i < count; i++)
    if (shd_field_named(schema, names[i]) &&
        shd_list_find(&(shd_list){found, had, NULL}, names[i]) < 0)
      had[found++] = names[i];
  if (had) status = shardeal_schema_select(schema, had, NULL, found, kept, error);
  free((void *)had);
  return status;
}

static shardeal_status open_part(shd_root *root, const char *path, const shd_settings *settings,
                                 shd_part *part, shardeal_error *error) {
  shd_opened_files opened = {0};
  shardeal_status status = shd_files_open(&root->cluster, &path, 1, settings,
                                          shd_slab_bytes(settings), &opened, &root->notes, error);
  root->source->part_names[root->part_count] = shd_duplicate_text(path ? path : "", &status, error);
  part->source = root->files[root->part_count++] = opened.source;
  if (!status)
    status = shardeal_schema_copy(settings->fields.count ? opened.source->catalog : opened.chosen,
                                  &part->schema, error);
  shardeal_schema_destroy(opened.chosen);
  return shd_agree(&root->cluster.job, status, WHAT, error);
}

/* The role that a field fills in the first file that has it. */
static shardeal_field_role role_in_files(const shd_part *parts, int count, const char *name) {
  for (int p = 0; p < count; p++) {
    const shardeal_field *field = shd_field_named(parts[p].schema, name);
    if (field) return field->is_spare ? SHARDEAL_NO_ROLE : shd_role_filled(field->role);
  }
  return SHARDEAL_NO_ROLE;
}

/* What a file brings for a name: that field, or else the one with its role, or NULL. */
static const char *find_brought(shardeal_schema *schema, const char *name, shardeal_field_role role,
                                const shd_list *brought) {
  int field;
  if (shd_field_named(schema, name)) return name;
  if (!role) return NULL;
  if (shardeal_schema_find_role(schema, role, &field, NULL)) {
    schema->left_out |= 1u << role; /* in doubt, so it must not pass for a file without labels */
    return NULL;
  }
  name = field < 0 ? NULL : schema->fields[field].name;
  return name && shd_list_find(brought, name) < 0 ? name : NULL;
}

/* Replaces a file's schema by one of the brought fields, each with its flag. */
static shardeal_status narrow_part(shd_part *part, const shd_list *brought,
                                   const shardeal_field_role *roles, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_schema *whole = part->schema, *kept = NULL;
  int64_t most = brought->count;
  shd_list had = {.names = shd_allocate(most, sizeof(char *), &status, error)};
  const char **new_names = shd_allocate(most, sizeof *new_names, &status, error);
  int *origins = shd_allocate(2 * most, sizeof *origins, &status, error);
  shd_part_field *fields = shd_allocate(2 * most, sizeof *fields, &status, error);
  for (int i = 0; !status && i < brought->count; i++) {
    const char *name = find_brought(whole, brought->names[i], roles[i], brought);
    if (!name || shd_list_find(&had, name) >= 0) continue;
    new_names[had.count] = brought->names[i];
    had.names[had.count++] = name;
  }
  if (!status)
    status = shd_schema_select(whole, had.names, new_names, had.count, &kept, origins, error);
  for (int f = 0; !status && f < kept->field_count; f++)
    fields[f].stored = shd_field_named(part->source->catalog, whole->fields[origins[f]].name)->name;
  part->schema = kept;
  part->fields = fields;
  shardeal_schema_destroy(whole);
  shd_list_free(&had);
  free((void *)new_names);
  free(origins);
  return status;
}

static shardeal_status narrow_parts(shd_part *parts, int count, const shd_list *brought,
                                    shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_field_role *roles = shd_allocate(brought->count, sizeof *roles, &status, error);
  for (int i = 0; roles && i < brought->count; i++)
    roles[i] = role_in_files(parts, count, brought->names[i]);
  for (int p = 0; !status && p < count; p++) status = narrow_part(&parts[p], brought, roles, error);
  free(roles);
  return status;
}

/* `brought` names the fields that each file brings if it has them; none for all. */
static shardeal_status join_files(shd_root *root, shardeal_status status, const char *const *paths,
                                  int count, const shd_settings *settings, const shd_list *brought,
                                  shardeal_error *error) {
  const shd_list *chosen = &root->settings->fields;
  shd_part *parts = shd_joined_open(count, shd_slab_bytes(settings), &root->source, &status, error);
  shardeal_schema **catalogs = shd_allocate(count, sizeof(shardeal_schema *), &status, error);
  root->files = shd_allocate(count, sizeof(shd_source *), &status, error);
  status = shd_match(&root->cluster.job, status, "the list of files", (uint64_t)count, error);
  for (int p = 0; !status && paths && p < count; p++) {
    status = open_part(root, paths[p], settings, &parts[p], error);
    if (!status) catalogs[p] = root->files[p]->catalog;
  }
  if (!status && brought->count) status = narrow_parts(parts, count, brought, error);
  if (!status)
    status = shd_check_declared(catalogs, count, &settings->roles, &settings->units, error);
  free(catalogs);
  if (!status) status = shd_joined_join(root->source, settings->fills_missing, error);
  for (int i = 0, field; !status && i < chosen->count; i++) {
    int p = 0;
    while (p < count && !shd_field_named(parts[p].schema, chosen->names[i])) p++;
    if (p == count)
      status = shd_schema_need_field(root->source->catalog, chosen->names[i], &field, error);
  }
  if (status) return status;
  return chosen->count
             ? keep_named(root->source->catalog, chosen->names, chosen->count, &root->schema, error)
             : shardeal_schema_copy(root->source->catalog, &root->schema, error);
}

shardeal_status shd_open_differing_files(shd_root *root, const char *const *paths, int count,
                                         shardeal_error *error) {
  shd_settings each = *root->settings;
  each.fields.count = 0;
  shardeal_status status =
      count > 0 && paths ? SHARDEAL_OK : shardeal_fail(error, BAD, "there is no file to open");
  return join_files(root, status, paths, count, &each, &root->settings->fields, error);
}

/* Fields that are not chosen stay at hand for weights and masks, where the files agree on them. */
shardeal_status shd_join_like_files(shd_root *root, const char *const *paths, int count,
                                    const shd_source *together, shardeal_error *error) {
  const shd_list *chosen = &root->settings->fields;
  const shardeal_schema *common = together->catalog;
  shardeal_status status = SHARDEAL_OK;
  shd_list brought = {
      .names = shd_allocate(chosen->count + common->field_count, sizeof(char *), &status, error)};
  for (int i = 0; !status && i < chosen->count; i++)
    brought.names[brought.count++] = chosen->names[i];
  for (int f = 0; !status && chosen->count && f < common->field_count; f++)
    if (!common->standings[f].is_barred) brought.names[brought.count++] = common->fields[f].name;
  status = join_files(root, status, paths, count, root->settings, &brought, error);
  if (!status)
    memcpy(root->source->fingerprints, together->fingerprints, sizeof together->fingerprints);
  shd_list_free(&brought);
  return status;
}
