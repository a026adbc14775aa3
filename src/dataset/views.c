#include "dataset/views.h"

#include "base/hash.h"
#include "dataset/root.h"
#include "dataset/tables.h"
#include "dataset/windows.h"
#include "plan/proportions.h"

#include <stdio.h>

#define BAD SHARDEAL_ERROR_ARGUMENT
#define WHAT "to make a subset"

shardeal_dataset *shd_dataset_child(shardeal_dataset *parent, int fields, shardeal_status *status,
                                    shardeal_error *error) {
  shardeal_dataset *child = shd_allocate(1, sizeof *child, status, error);
  if (!child) return NULL;
  atomic_init(&child->references, 1);
  child->root = parent->root;
  child->parent = shd_dataset_retain(parent);
  child->view = parent->view;
  child->from = shd_allocate(fields, sizeof *child->from, status, error);
  child->windows = parent->windows;
  child->added_hash = parent->added_hash;
  return child;
}

/* A view of all the parent's samples and fields. It passes a failure through. */
static shardeal_status copy_view(shardeal_dataset *parent, shardeal_status status,
                                 shardeal_dataset **view, shardeal_error *error) {
  int fields = parent->schema->field_count;
  *view = shd_dataset_child(parent, fields, &status, error);
  if (!status) status = shardeal_schema_copy(parent->schema, &(*view)->schema, error);
  for (int f = 0; !status && *view && f < fields; f++) (*view)->from[f] = parent->from[f];
  return shd_keep_if_whole(view, status);
}

void shd_dataset_blame(shardeal_dataset *view, const shardeal_dataset *parent, const char *step,
                       bool is_noted) {
  if (!view || view->view.size > 0 || parent->view.size == 0) return;
  snprintf(view->emptied_by, sizeof view->emptied_by, "%.160s left none of %" PRId64 " samples",
           step, parent->view.size);
  if (is_noted) shd_note(&view->root->notes, "%s", view->emptied_by);
}

const char *shardeal_dataset_emptied_by(const shardeal_dataset *dataset) {
  while (dataset && dataset->view.size == 0 && !*dataset->emptied_by)
    dataset = dataset->parent        ? dataset->parent
              : dataset->root->parts ? dataset->root->parts[0]
                                     : NULL;
  return dataset && *dataset->emptied_by ? dataset->emptied_by : NULL;
}

shardeal_status shardeal_dataset_select(shardeal_dataset *dataset, const char *const *fields,
                                        const char *const *new_names, int count,
                                        shardeal_dataset **view, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (count < 0 || (count > 0 && !fields))
    status =
        shardeal_fail(error, BAD, "the fields are missing, or the count of fields is %d", count);
  int *origins = shd_allocate(2 * (int64_t)count, sizeof *origins, &status, error);
  shardeal_schema *schema = NULL;
  if (!status)
    status = shd_schema_select(dataset->schema, fields, new_names, count, &schema, origins, error);
  *view = shd_dataset_child(dataset, schema ? schema->field_count : 0, &status, error);
  for (int f = 0; !status && schema && f < schema->field_count; f++)
    (*view)->from[f] = dataset->from[origins[f]];
  if (*view)
    (*view)->schema = schema;
  else
    shardeal_schema_destroy(schema);
  free(origins);
  return shd_keep_if_whole(view, status);
}

shardeal_status shardeal_dataset_in_units(shardeal_dataset *dataset, const char *units,
                                          shardeal_dataset **view, shardeal_error *error) {
  int count = dataset->schema->field_count;
  shardeal_status status = SHARDEAL_OK;
  double *factors = shd_allocate(count, sizeof *factors, &status, error);
  status = copy_view(dataset, status, view, error);
  shardeal_dataset *made = *view;
  if (made)
    status = shardeal_schema_convert(made->schema, units ? units : "length=angstrom,energy=eV",
                                     factors, error);
  for (int f = 0; made && !status && f < count; f++)
    if (factors[f] != 1)
      made->from[f].factor = factors[f] * (made->from[f].factor != 0 ? made->from[f].factor : 1);
  if (made)
    made->added_hash = shd_hash_bytes(made->added_hash, factors, (size_t)count * sizeof *factors);
  free(factors);
  return shd_keep_if_whole(view, shd_in_context(error, status, "in_units"));
}

shardeal_status shardeal_dataset_allow_overlap(shardeal_dataset *dataset, shardeal_dataset **view,
                                               shardeal_error *error) {
  shardeal_status status = copy_view(dataset, SHARDEAL_OK, view, error);
  if (*view) (*view)->may_overlap = true;
  return status;
}

static shardeal_status check_places(const shardeal_dataset *dataset, int64_t first, int64_t count,
                                    int64_t stride, shardeal_error *error) {
  int64_t size = dataset->view.size, reach, last = first;
  bool is_inside =
      count == 0 || (count > 0 && first >= 0 && first < size &&
                     !__builtin_mul_overflow(count - 1, stride, &reach) &&
                     !__builtin_add_overflow(first, reach, &last) && last >= 0 && last < size);
  if (is_inside) return SHARDEAL_OK;
  return shardeal_fail(error, BAD,
                       "%" PRId64 " places from %" PRId64 ", in steps of %" PRId64
                       ", are out of range: the data set has %" PRId64 " samples",
                       count, first, stride, size);
}

shardeal_status shardeal_dataset_ids(const shardeal_dataset *dataset, int64_t first, int64_t count,
                                     shd_id *ids, shardeal_error *error) {
  shardeal_status status = check_places(dataset, first, count, 1, error);
  if (!status) status = shd_check_id_list(ids, count, error);
  if (!status) shd_view_ids(&dataset->view, first, count, ids);
  return status;
}

shardeal_status shardeal_dataset_slice(shardeal_dataset *dataset, int64_t first, int64_t count,
                                       int64_t stride, shardeal_dataset **view,
                                       shardeal_error *error) {
  shardeal_status status = stride == 0 ? shardeal_fail(error, BAD, "a slice's stride can't be 0")
                                       : check_places(dataset, first, count, stride, error);
  status = copy_view(dataset, status, view, error);
  if (*view) (*view)->view = shd_view_slice(&dataset->view, first, count, stride);
  shd_dataset_blame(*view, dataset, "a slice", false);
  return status;
}

shardeal_status shardeal_dataset_split(shardeal_dataset *dataset, const double *weights, int count,
                                       uint64_t seed, shardeal_dataset **parts,
                                       shardeal_error *error) {
  if (count < 1 || !weights) return shardeal_fail(error, BAD, "a split needs at least one weight");
  shardeal_status status = SHARDEAL_OK;
  int64_t *sums = shd_allocate((int64_t)count + 1, sizeof *sums, &status, error),
          size = dataset->view.size;
  if (!status) status = shd_proportion_sums(weights, count, sums, error);
  for (int k = 0; k < count; k++) {
    status = copy_view(dataset, status, &parts[k], error);
    if (!parts[k]) continue;
    int64_t first = shd_portion(size, sums[k], sums[count]);
    parts[k]->view = shd_view_part(&dataset->view, seed, first,
                                   shd_portion(size, sums[k + 1], sums[count]) - first);
    shd_dataset_blame(parts[k], dataset, "a part of a split", false);
  }
  status = shd_check_overlap(dataset, status, parts, count, error);
  free(sums);
  return shd_in_context(error, status, "split");
}

static shardeal_status take_part(shardeal_dataset *dataset, const shd_settings *settings,
                                 shardeal_dataset **view, shardeal_error *error) {
  shardeal_table weights = shd_numbers_of(&settings->split);
  int count = (int)weights.count;
  if (count == 0 || settings->part == SHD_UNSET)
    return shardeal_fail(error, BAD, "the options split and part need each other");
  if (settings->part >= count)
    return shardeal_fail(
        error, BAD, "option part: there is no part %" PRId64 "; the split has the parts 0 to %d",
        settings->part, count - 1);
  shardeal_status status = SHARDEAL_OK;
  shardeal_dataset **parts = shd_allocate(count, sizeof(shardeal_dataset *), &status, error);
  shardeal_dataset *whole = NULL;
  status = copy_view(dataset, status, &whole, error);
  if (whole) {
    whole->may_overlap = settings->overlap;
    status = shardeal_dataset_split(whole, weights.numbers, count, settings->split_seed.value,
                                    parts, error);
  }
  shardeal_dataset_close(whole);
  if (!status) *view = shd_dataset_retain(parts[settings->part]);
  for (int k = 0; parts && k < count; k++) shardeal_dataset_close(parts[k]);
  free(parts);
  return status;
}

shardeal_status shd_dataset_narrow(shardeal_dataset *dataset, const shd_settings *settings,
                                   shardeal_dataset **view, shardeal_error *error) {
  shardeal_dataset *chosen = settings->fields.count ? NULL : shd_dataset_retain(dataset);
  shardeal_status status = SHARDEAL_OK;
  *view = NULL;
  if (!chosen)
    status = shardeal_dataset_select(dataset, settings->fields.names, NULL, settings->fields.count,
                                     &chosen, error);
  if (!status && (settings->split.count || settings->part != SHD_UNSET))
    status = take_part(chosen, settings, view, error);
  else if (!status)
    *view = shd_dataset_retain(chosen);
  shardeal_dataset_close(chosen);
  return status;
}

/* Collective and agreed. Starts a view that lists its ids, and returns the list if this rank has to
 * write it. */
static int64_t *begin_list(shardeal_dataset *parent, int64_t count, shardeal_dataset **view,
                           shardeal_status *status, shardeal_error *error) {
  shd_root *root = parent->root;
  shd_region ids = {0};
  *status = shd_table_open(&root->cluster, copy_view(parent, *status, view, error), count,
                           sizeof(int64_t), &ids, &root->notes, error);
  if (*view) (*view)->ids = ids;
  return !*status && shd_table_is_mine(&root->cluster, &ids) ? (int64_t *)(void *)ids.data : NULL;
}

static shardeal_status end_list(shardeal_dataset *parent, int64_t count, shardeal_dataset **view,
                                shardeal_status status, shardeal_error *error) {
  status = shd_region_publish(&parent->root->cluster, status, WHAT, error);
  if (!status && *view)
    (*view)->view = shd_view_list((const int64_t *)(void *)(*view)->ids.data, count);
  return shd_keep_if_whole(view, status);
}

uint8_t *shd_dataset_members(const shardeal_dataset *dataset, shardeal_status *status,
                             shardeal_error *error) {
  uint8_t *bits = shd_allocate(dataset->root->source->extent.samples / 8 + 1, 1, status, error);
  for (shd_view_scan scan = {.view = &dataset->view}; bits && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      bits[scan.ids[i] / 8] |= (uint8_t)(1 << scan.ids[i] % 8);
  return bits;
}

static shardeal_status check_members(const shardeal_dataset *dataset, const int64_t *ids,
                                     int64_t count, shardeal_error *error) {
  bool has_all = !dataset->view.parent && !dataset->view.ids && !dataset->view.pieces;
  shardeal_status status = SHARDEAL_OK;
  uint8_t *is_member = has_all ? NULL : shd_dataset_members(dataset, &status, error);
  for (int64_t i = 0; !status && i < count; i++) {
    status = shd_dataset_check_id(dataset, ids[i], error);
    if (!status && is_member && !shd_has_bit(is_member, ids[i]))
      status = shardeal_fail(error, BAD, "the id %" PRId64 " is not in this view", ids[i]);
  }
  free(is_member);
  return status;
}

shardeal_status shardeal_dataset_subset(shardeal_dataset *dataset, const int64_t *ids,
                                        int64_t count, shardeal_dataset **view,
                                        shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shd_check_id_list(ids, count, error);
  status = shd_match(&dataset->root->cluster.job, status, "the list of ids",
                     status ? 0 : shd_view_list(ids, count).identity, error);
  int64_t *list = begin_list(dataset, count, view, &status, error);
  if (list) status = check_members(dataset, ids, count, error);
  if (list && count > 0) memcpy(list, ids, (size_t)count * sizeof *ids);
  status = end_list(dataset, count, view, status, error);
  shd_dataset_blame(*view, dataset, "the mask, or the list of places or ids,", false);
  return shd_dataset_leave(dataset, status);
}

shardeal_status shd_dataset_keep(shardeal_dataset *dataset, shardeal_status status,
                                 const char *keeps, const char *step, shardeal_dataset **view,
                                 shardeal_error *error) {
  status = shd_region_publish(&dataset->root->cluster, status, WHAT, error);
  int64_t count = 0;
  for (int64_t place = 0; !status && place < dataset->view.size; place++) count += keeps[place];
  int64_t *list = begin_list(dataset, count, view, &status, error);
  for (shd_view_scan scan = {.view = &dataset->view}; list && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      if (keeps[scan.first + i]) *list++ = scan.ids[i];
  status = end_list(dataset, count, view, status, error);
  shd_dataset_blame(*view, dataset, step, true);
  return status;
}

shardeal_status shd_dataset_sorted(shardeal_dataset *dataset, shardeal_dataset **view,
                                   shardeal_error *error) {
  *view = dataset->view.ascends ? shd_dataset_retain(dataset) : NULL;
  if (*view) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  int64_t count = dataset->view.size, *list = begin_list(dataset, count, view, &status, error);
  if (list) {
    shd_view_ids(&dataset->view, 0, count, list);
    qsort(list, (size_t)count, sizeof *list, shd_compare_int64);
  }
  return end_list(dataset, count, view, status, error);
}

/* Collective and agreed. Makes each run of the view's places, from starts[k], a view of its own. */
static shardeal_status cut(shardeal_dataset *dataset, shardeal_dataset *arranged,
                           shardeal_status status, const int64_t *starts, int count,
                           shardeal_dataset **parts, shardeal_error *error) {
  for (int k = 0; k < count; k++) {
    parts[k] = NULL;
    if (!status)
      status = shardeal_dataset_slice(arranged, starts[k], starts[k + 1] - starts[k], 1, &parts[k],
                                      error);
    shd_dataset_blame(parts[k], dataset, "a part of a split", false);
  }
  status = shd_agree(&dataset->root->cluster.job, status, WHAT, error);
  for (int k = 0; k < count; k++) shd_keep_if_whole(&parts[k], status);
  return status;
}

/* The parts are slices of one list, or of the view itself if it has them in order already. */
shardeal_status shd_dataset_partition(shardeal_dataset *dataset, shardeal_status status,
                                      shd_part_of part_of, const void *context, int count,
                                      shardeal_dataset **parts, shardeal_error *error) {
  int64_t *starts = shd_allocate((int64_t)count + 1, sizeof *starts, &status, error);
  int64_t size = dataset->view.size;
  int last = 0;
  bool is_in_order = true;
  status = shd_agree(&dataset->root->cluster.job, status, WHAT, error);
  for (shd_view_scan scan = {.view = &dataset->view}; !status && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++) {
      int part = part_of(context, scan.first + i, scan.ids[i]);
      is_in_order &= part >= last;
      starts[(last = part) + 1]++;
    }
  for (int k = 0; !status && k < count; k++) starts[k + 1] += starts[k];
  shardeal_dataset *arranged = is_in_order ? shd_dataset_retain(dataset) : NULL;
  if (!is_in_order) {
    int64_t *next = shd_duplicate(starts, count, sizeof *next, &status, error);
    int64_t *list = begin_list(dataset, size, &arranged, &status, error);
    for (shd_view_scan scan = {.view = &dataset->view}; list && shd_view_next(&scan);)
      for (int64_t i = 0; i < scan.count; i++)
        list[next[part_of(context, scan.first + i, scan.ids[i])]++] = scan.ids[i];
    status = end_list(dataset, size, &arranged, status, error);
    free(next);
  }
  status = cut(dataset, arranged, status, starts, count, parts, error);
  shardeal_dataset_close(arranged);
  free(starts);
  return status;
}
