/* A view with one more per-sample field, whose values the view holds in a table by id. */
#include "base/hash.h"
#include "base/roles.h"
#include "base/units.h"
#include "dataset/root.h"
#include "dataset/tables.h"
#include "dataset/views.h"
#include "source/union.h"

#include <shardeal/columns.h>

#define WHAT "to assign a field"
#define BAD SHARDEAL_ERROR_ARGUMENT

/* The flag of a field that is replaced goes with it, unless another field has it too. */
static bool goes(const shardeal_schema *old, int flag, int replaced) {
  bool is_needed = false;
  for (int f = 0; f < old->field_count; f++)
    is_needed |= f != replaced && old->fields[f].presence == flag;
  return replaced >= 0 && old->fields[replaced].presence == flag && !is_needed;
}

/* New values under an old name have the old role and units, as far as their shape allows. */
static void give_meaning(shardeal_schema *schema, int place, const shardeal_field *replaced) {
  shardeal_field *field = &schema->fields[place];
  if (replaced && (!replaced->role || shd_role_fits(replaced->role, field))) {
    field->role = replaced->role;
    field->is_spare = replaced->is_spare && !shd_is_part_number(replaced);
    memcpy(field->units, replaced->units, sizeof field->units);
  } else {
    shd_role_by_new_name(schema, place);
  }
  if (shd_can_be_flag(field)) shd_link_by_name(schema, place);
  field->presence = -1;
}

/* The field of `alone` takes the place of one with its name, or else comes last. */
static shardeal_status add_field(shardeal_dataset *view, const shardeal_schema *alone, int *place,
                                 shardeal_error *error) {
  const shardeal_schema *old = view->parent->schema;
  int replaced = shardeal_schema_find_field(old, alone->fields->name);
  shardeal_status status = shd_schema_begin(old, true, &view->schema, error);
  for (int f = 0; !status && f < old->field_count + (replaced < 0); f++) {
    int number = view->schema->field_count;
    if (f == replaced || f == old->field_count) {
      view->from[ *place = number].stored = SHD_NONE;
      status = shd_schema_adopt(view->schema, alone, 0, NULL, error);
    } else if (!shd_can_be_flag(&old->fields[f]) || !goes(old, f, replaced)) {
      view->from[number] = view->parent->from[f];
      status = shd_schema_adopt(view->schema, old, f, NULL, error);
    }
  }
  if (status) return status;
  shd_schema_link(view->schema, old);
  for (int f = 0; !shd_can_be_flag(alone->fields) && f < view->schema->field_count; f++)
    if (view->schema->fields[f].presence == *place)
      return shardeal_fail(error, BAD, "'%s' is the flag of '%s', so it takes one bool per sample",
                           alone->fields->name, view->schema->fields[f].name);
  give_meaning(view->schema, *place, shardeal_schema_field(old, replaced));
  shd_roles_inherit(view->schema, old);
  shd_units_settle(view->schema, old);
  return SHARDEAL_OK;
}

/* The first round writes each place's row. Where an id can come twice, a second one compares. */
static shardeal_status fill_table(const shd_view *view, const char *values, size_t size,
                                  char *table, shardeal_error *error) {
  for (int round = 0; size > 0 && round < 1 + view->lists_ids; round++)
    for (shd_view_scan scan = {.view = view}; shd_view_next(&scan);)
      for (int64_t i = 0; i < scan.count; i++) {
        char *row = table + (size_t)scan.ids[i] * size;
        const char *given = values + (size_t)(scan.first + i) * size;
        if (round == 0)
          memcpy(row, given, size);
        else if (memcmp(row, given, size) != 0)
          return shardeal_fail(error, BAD,
                               "the view has the id %" PRId64 " twice, with different values",
                               scan.ids[i]);
      }
  return SHARDEAL_OK;
}

static shardeal_status assign(shardeal_dataset *dataset, shardeal_status status,
                              const shardeal_schema *alone, const void *values,
                              shardeal_dataset **view, shardeal_error *error) {
  shd_cluster *cluster = &dataset->root->cluster;
  int place = 0;
  size_t size = status || !alone ? 0 : (size_t)shd_field_row_bytes(alone->fields),
         all = size * (size_t)dataset->view.size;
  if (!status && all > 0 && !values) status = shardeal_fail(error, BAD, "the values are NULL");
  shardeal_dataset *made = *view =
      shd_dataset_child(dataset, dataset->schema->field_count + 1, &status, error);
  if (!status && alone) status = add_field(made, alone, &place, error);
  if (!status) made->added_hash = shd_hash_bytes(shd_dataset_hash(made), values, all);
  status = shd_match(&cluster->job, status, "the view, the field or its values",
                     status ? 0 : made->added_hash, error);
  if (status) return status;
  status = shd_dataset_open_table(dataset, status, size, &made->values, error);
  made->from[place].assigned = made->values.data;
  if (!status && shd_table_is_mine(cluster, &made->values))
    status = fill_table(&dataset->view, values, size, made->values.data, error);
  return shd_region_publish(cluster, status, WHAT, error);
}

shardeal_status shardeal_dataset_assign(shardeal_dataset *dataset, const char *field,
                                        shardeal_type type, int ndim, const int64_t *shape,
                                        const void *values, shardeal_dataset **view,
                                        shardeal_error *error) {
  shardeal_schema *alone = NULL;
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shardeal_schema_create(&alone, error);
  if (!status && (ndim < 1 || !shape))
    status = shardeal_fail(error, BAD, "the values need a first axis, with a row for each sample");
  if (!status && shape[0] != dataset->view.size)
    status = shardeal_fail(error, BAD, "field '%s' has %" PRId64 " rows for %" PRId64 " samples",
                           field ? field : "", shape[0], dataset->view.size);
  if (!status)
    status = shardeal_schema_add_field(alone, field, type, NULL, ndim - 1, shape + 1, NULL, error);
  status = shd_keep_if_whole(view, assign(dataset, status, alone, values, view, error));
  shardeal_schema_destroy(alone);
  return shd_dataset_leave(dataset, shd_in_context(error, status, "assign"));
}
