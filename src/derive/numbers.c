#include "derive/numbers.h"

#include "base/roles.h"

shardeal_status shd_field_tables_parse(shd_field_tables *tables, const shd_tables *list,
                                       shd_delivered *delivered, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  tables->items = shd_allocate(list->count, sizeof *tables->items, &status, error);
  for (int i = 0; !status && i < list->count; i++) {
    const shardeal_table *given = &list->items[i];
    shd_field_table *item = &tables->items[tables->count++];
    status = shd_schema_need_field_or_role(delivered->schema, given->field, &item->field, error);
    if (status) break;
    const shardeal_field *field = &delivered->schema->fields[item->field];
    *item = (shd_field_table){item->field,         field->level,          field->type,
                              field->row_elements, .count = given->count, .axis = given->axis};
    if (field->index_count || delivered->fields[item->field].writer != SHD_NONE)
      status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "it is %s",
                             field->index_count ? "an index field" : "made in the batch");
    item->numbers = shd_duplicate(given->numbers, given->count, sizeof(double), &status, error);
    delivered->fields[item->field].is_changed = true;
    shd_in_context(error, status, "field '%s'", field->name);
  }
  return status;
}

void shd_field_tables_free(void *tables) {
  shd_field_tables *self = tables;
  for (int i = 0; i < self->count; i++) free(self->items[i].numbers);
  free(self->items);
}

void *shd_field_table_values(const shd_field_table *item, const shd_sample *sample,
                             shardeal_type type, shd_arena *arena, int64_t *count,
                             shardeal_status *status, shardeal_error *error) {
  *count =
      item->row_elements * (item->level == SHARDEAL_PER_SAMPLE ? 1 : sample->rows[item->level]);
  return shd_arena_convert(arena, sample->values[item->field], item->type, type, *count, status,
                           error);
}
