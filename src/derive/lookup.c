/* The option lookup: each value becomes its place in a list. */
#include "derive/numbers.h"

typedef struct entry {
  int64_t value, place;
} entry;

typedef struct lookup {
  shd_field_tables tables;
  entry *entries; /* of one table after another, each by rising value */
} lookup;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->lookup.count > 0;
}

static shardeal_status list_entries(const shd_field_table *item, entry *entries,
                                    shardeal_error *error) {
  for (int64_t i = 0; i < item->count; i++) entries[i] = (entry){(int64_t)item->numbers[i], i};
  qsort(entries, (size_t)item->count, sizeof *entries, shd_compare_int64);
  for (int64_t i = 1; i < item->count; i++)
    if (entries[i].value == entries[i - 1].value)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the list has %" PRId64 " twice",
                           entries[i].value);
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  lookup *self = state;
  shardeal_status status =
      shd_field_tables_copy(&self->tables, &delivered->origin.settings->lookup, delivered, error);
  int64_t count = 0;
  for (int t = 0; t < self->tables.count; t++) count += self->tables.items[t].count;
  entry *entries = self->entries = shd_allocate(count, sizeof *entries, &status, error);
  for (int t = 0; !status && t < self->tables.count; entries += self->tables.items[t++].count) {
    const shd_field_table *item = &self->tables.items[t];
    status = shd_in_context(error, list_entries(item, entries, error), "field '%s'",
                            shd_field_table_name(item));
    shd_renumber(delivered, item->field, item->count);
  }
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const lookup *self = state;
  const entry *entries = self->entries;
  shardeal_status status = SHARDEAL_OK;
  for (int t = 0; t < self->tables.count; entries += self->tables.items[t++].count) {
    const shd_field_table *item = &self->tables.items[t];
    int64_t count, *values = shd_field_table_values(item, sample, SHARDEAL_INT64, work->arena,
                                                    &count, &status, error);
    if (!values) break;
    for (int64_t i = 0; i < count; i++) {
      const entry *found =
          bsearch(&values[i], entries, (size_t)item->count, sizeof *entries, shd_compare_int64);
      if (!found)
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "field '%s' has the value %" PRId64 ", which is not in the list",
                             shd_field_table_name(item), values[i]);
      values[i] = found->place;
    }
    sample->values[item->field] = (const char *)values;
  }
  return status;
}

static void free_state(void *state) {
  shd_field_tables_free(state);
  free(((lookup *)state)->entries);
}

const shd_derivation shd_derive_lookup = {.option = "lookup",
                                          .is_asked = is_asked,
                                          .takes_late_fields = true,
                                          .state_size = sizeof(lookup),
                                          .describe = describe,
                                          .derive = derive,
                                          .free_state = free_state};
