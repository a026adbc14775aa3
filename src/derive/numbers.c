#include "derive/numbers.h"

#include "base/roles.h"

#include <math.h>

static shardeal_status parse_numbers(shd_field_table *item, const char *text,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  item->numbers =
      shd_allocate((int64_t)strlen(text) / 2 + 1, sizeof *item->numbers, &status, error);
  for (const char *at = text; !status; at = item->rest + 1) {
    item->rest = shd_scan_real(at, &item->numbers[item->count]);
    if (!item->rest || !isfinite(item->numbers[item->count++]))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "expected a finite number, not '%.*s'",
                           (int)strcspn(at, "/:"), at);
    if (*item->rest != '/' && *item->rest != ':') break;
  }
  return status;
}

shardeal_status shd_field_tables_parse(shd_field_tables *tables, const shd_list *list,
                                       shd_delivered *delivered, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  tables->items = shd_allocate(list->count, sizeof *tables->items, &status, error);
  for (int i = 0; !status && i < list->count; i++) {
    shd_field_table *item = &tables->items[tables->count++];
    status = shd_schema_need_field_or_role(delivered->schema, list->names[i], &item->field, error);
    if (status) break;
    const shardeal_field *field = &delivered->schema->fields[item->field];
    *item = (shd_field_table){item->field, field->level, field->type,
                              .row_elements = field->row_elements};
    if (field->index_count || delivered->fields[item->field].writer != SHD_NONE)
      status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "it is %s",
                             field->index_count ? "an index field" : "made in the batch");
    else
      status = parse_numbers(item, list->values[i], error);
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
