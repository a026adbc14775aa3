/* The option columns: some columns of a field, drawn anew for each step. */
#include "base/hash.h"
#include "base/simd.h"
#include "derive/numbers.h"
#include "plan/proportions.h"

static bool is_asked(const shd_origin *origin) {
  return origin->settings->columns.count > 0;
}

/* A table's count is the columns that are drawn. */
static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  shd_field_tables *tables = state;
  const shd_list *asked = &delivered->origin.settings->columns;
  shardeal_status status = shd_field_tables_open(tables, asked, delivered, error);
  for (int t = 0; !status && t < asked->count; t++) {
    shd_field_table *item = &tables->items[t];
    shardeal_field *field = &delivered->schema->fields[item->field];
    if (field->ndim != 1 || field->shape[0] == 0)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "field '%s': it has no columns: that needs the shape [n, k]",
                           field->name);
    item->count = shd_max(1, shd_fraction_of(field->shape[0], shd_item_real(asked->values[t])));
    delivered->fields[item->field].drawn_columns = item->count;
    delivered->fields[item->field].writer = SHD_NONE;
    field->shape[0] = field->row_elements = item->count;
  }
  return status;
}

/* Columns go by the stored name, so that renaming a field doesn't change them. */
static void draw(const void *state, const shd_share *share, int64_t *const *columns) {
  const shd_field_tables *tables = state;
  for (const shd_field_table *item = tables->items; item < tables->items + tables->count; item++) {
    const shardeal_field *stored = shardeal_schema_field(
        item->delivered->origin.layout->schema, item->delivered->fields[item->field].stored);
    uint64_t name = shd_hash_text(0, stored ? stored->name : shd_field_table_name(item));
    shd_draw_columns(share->seed, name, share->epoch, share->step, item->row_elements, item->count,
                     columns[item->field]);
  }
}

SHD_KERNEL void pick(char *to, const char *row, const int64_t *columns, int64_t count,
                     size_t size) {
  for (int64_t c = 0; c < count; c++)
    memcpy(to + (size_t)c * size, row + (size_t)columns[c] * size, size);
}

/* With a constant size, each copy is one instruction. */
static void pick_from_row(char *to, const char *row, const int64_t *columns, int64_t count,
                          size_t size) {
  switch (size) {
  case 1: pick(to, row, columns, count, 1); break;
  case 2: pick(to, row, columns, count, 2); break;
  case 4: pick(to, row, columns, count, 4); break;
  default: pick(to, row, columns, count, 8);
  }
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const shd_field_tables *tables = state;
  shardeal_status status = SHARDEAL_OK;
  for (const shd_field_table *item = tables->items; item < tables->items + tables->count; item++) {
    size_t size = shardeal_type_size(item->type);
    int64_t rows = shd_rows_on(sample, item->level);
    const char *from = shd_field_table_source(item, sample, work->arena, &status, error);
    char *to = shd_arena_take(work->arena, rows * item->count, size, &status, error);
    if (!to) break;
    for (int64_t row = 0; row < rows; row++)
      pick_from_row(to + (size_t)(row * item->count) * size,
                    from + (size_t)(row * item->row_elements) * size, sample->columns[item->field],
                    item->count, size);
    sample->values[item->field] = to;
  }
  return status;
}

const shd_derivation shd_derive_columns = {.option = "columns",
                                           .is_asked = is_asked,
                                           .takes_late_fields = true,
                                           .state_size = sizeof(shd_field_tables),
                                           .describe = describe,
                                           .draw = draw,
                                           .derive = derive,
                                           .free_state = shd_field_tables_free};
