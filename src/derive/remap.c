/* The option remap: each value becomes its number in a table of the whole data set's values. */
#include "derive/numbers.h"

static bool is_asked(const shd_origin *origin) {
  return origin->settings->remap.count > 0;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  shd_field_tables *tables = state;
  shardeal_status status =
      shd_field_tables_open(tables, &delivered->origin.settings->remap, delivered, error);
  for (int t = 0; !status && t < tables->count; t++) {
    int field = tables->items[t].field;
    status = shd_ask_for_labels(delivered, field, SHD_ALL_LABELS, error);
    shd_renumber(delivered, field, delivered->fields[field].classes);
  }
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const shd_field_tables *tables = state;
  shardeal_status status = SHARDEAL_OK;
  for (const shd_field_table *item = tables->items; item < tables->items + tables->count; item++) {
    const shd_remap *table = &item->delivered->origin.labels[item->field].remap;
    int64_t count, *values = shd_field_table_values(item, sample, SHARDEAL_INT64, work->arena,
                                                    &count, &status, error);
    if (!values) break;
    for (int64_t i = 0; i < count; i++) values[i] = shd_remap_number(table, values[i]);
    sample->values[item->field] = (const char *)values;
  }
  return status;
}

const shd_derivation shd_derive_remap = {.option = "remap",
                                         .is_asked = is_asked,
                                         .takes_late_fields = true,
                                         .state_size = sizeof(shd_field_tables),
                                         .describe = describe,
                                         .derive = derive,
                                         .free_state = shd_field_tables_free};
