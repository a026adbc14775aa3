#include "derive/numbers.h"

#include "base/categories.h"
#include "base/roles.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

shd_field_table shd_field_table_of(const shd_delivered *delivered, int field) {
  const shardeal_field *found = &delivered->schema->fields[field];
  return (shd_field_table){delivered,    field,
                           found->level, delivered->fields[field].writer,
                           found->type,  .row_elements = found->row_elements};
}

static shardeal_status add_item(shd_field_tables *tables, const char *name,
                                const shd_delivered *delivered, shardeal_error *error) {
  int number;
  shardeal_status status = shd_schema_need_field_or_role(delivered->schema, name, &number, error);
  if (status) return status;
  const shardeal_field *field = &delivered->schema->fields[number];
  if (field->index_count)
    return shardeal_fail(error, BAD, "field '%s': it is an index field", field->name);
  for (int earlier = 0; earlier < tables->count; earlier++)
    if (tables->items[earlier].field == number)
      return shardeal_fail(error, BAD, "field '%s' comes twice: by its name and by its role",
                           field->name);
  tables->items[tables->count++] = shd_field_table_of(delivered, number);
  return SHARDEAL_OK;
}

shardeal_status shd_field_tables_open(shd_field_tables *tables, const shd_list *list,
                                      const shd_delivered *delivered, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  tables->items = shd_allocate(list->count, sizeof *tables->items, &status, error);
  for (int i = 0; !status && i < list->count; i++)
    status = add_item(tables, list->names[i], delivered, error);
  return status;
}

shardeal_status shd_field_tables_copy(shd_field_tables *tables, const shd_tables *list,
                                      shd_delivered *delivered, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  tables->items = shd_allocate(list->count, sizeof *tables->items, &status, error);
  for (int i = 0; !status && i < list->count; i++) {
    const shardeal_table *given = &list->items[i];
    status = add_item(tables, given->field, delivered, error);
    if (status) break;
    shd_field_table *item = &tables->items[i];
    item->numbers = shd_duplicate(given->numbers, given->count, sizeof(double), &status, error);
    item->count = given->count;
    item->axis = given->axis;
    delivered->fields[item->field].is_changed = true;
    delivered->fields[item->field].writer = SHD_NONE;
  }
  return status;
}

void shd_field_tables_free(void *tables) {
  shd_field_tables *self = tables;
  for (int i = 0; i < self->count; i++) free(self->items[i].numbers);
  free(self->items);
}

void shd_renumber(shd_delivered *delivered, int number, int64_t classes) {
  shardeal_field *field = &delivered->schema->fields[number];
  field->type = SHARDEAL_INT64;
  field->is_spare |= field->role == SHARDEAL_ELEMENTS;
  shd_categories_release(field);
  delivered->fields[number].classes = classes;
  delivered->fields[number].uncast_type = 0;
  delivered->fields[number].is_changed = true;
  delivered->fields[number].writer = SHD_NONE;
}

shardeal_status shd_ask_for_labels(shd_delivered *delivered, int field, shd_label_need need,
                                   shardeal_error *error) {
  const shd_origin *origin = &delivered->origin;
  if (field >= origin->view->field_count || delivered->fields[field].is_changed)
    return shardeal_fail(
        error, BAD,
        "field '%s' is made or changed in the batch, so its values are not known ahead: it "
        "takes no remap, and one-hot needs its classes",
        delivered->schema->fields[field].name);
  delivered->fields[field].label_need = need;
  delivered->fields[field].classes = origin->labels ? origin->labels[field].classes : 1;
  return SHARDEAL_OK;
}

const char *shd_field_table_source(const shd_field_table *item, const shd_sample *sample,
                                   shd_arena *arena, shardeal_status *status,
                                   shardeal_error *error) {
  if (item->writer == SHD_NONE) return sample->values[item->field];
  char *values = shd_arena_take(arena, item->row_elements * shd_rows_on(sample, item->level),
                                shardeal_type_size(item->type), status, error);
  if (values)
    shd_write_field(item->delivered, item->writer, item->field, sample->values[item->field],
                    &(shd_destination){values, item->type, item->row_elements, .column_stride = 1});
  return values;
}

void *shd_field_table_values(const shd_field_table *item, const shd_sample *sample,
                             shardeal_type type, shd_arena *arena, int64_t *count,
                             shardeal_status *status, shardeal_error *error) {
  const char *source = shd_field_table_source(item, sample, arena, status, error);
  if (*status) return NULL;
  *count = item->row_elements * shd_rows_on(sample, item->level);
  void *values = shd_arena_convert(arena, source, item->type, type, *count, status, error);
  if (!values) shd_in_context(error, *status, "field '%s'", shd_field_table_name(item));
  return values;
}
