/* What the derivations that change a field's values by a table have in common. */
#pragma once

#include "derive/derivation.h"

/* One item of such an option: a field as the derivation finds it, and the numbers after its name.
 */
typedef struct shd_field_table {
  const shd_delivered *delivered;
  int field, level;
  int writer; /* the earlier derivation that left a memo in place of its values, or SHD_NONE */
  shardeal_type type;
  int64_t row_elements;
  double *numbers;
  int64_t count;
  int axis;
} shd_field_table;

/* A derivation's state starts with this. */
typedef struct shd_field_tables {
  shd_field_table *items;
  int count;
} shd_field_tables;

shd_field_table shd_field_table_of(const shd_delivered *delivered, int field);

static inline const char *shd_field_table_name(const shd_field_table *item) {
  return item->delivered->schema->fields[item->field].name;
}

/* Finds the fields that an option's items name. None may be an index field. */
shardeal_status shd_field_tables_open(shd_field_tables *tables, const shd_list *list,
                                      const shd_delivered *delivered, shardeal_error *error);
/* The same for fields that get new values from tables, whose numbers are copied. */
shardeal_status shd_field_tables_copy(shd_field_tables *tables, const shd_tables *list,
                                      shd_delivered *delivered, shardeal_error *error);
void shd_field_tables_free(void *tables);

/* A field whose values become places in a list holds neither elements nor its categories' codes. */
void shd_renumber(shd_delivered *delivered, int number, int64_t classes);

/* Sets a field's classes from the whole data set's labels, or notes that those must be surveyed. */
shardeal_status shd_ask_for_labels(shd_delivered *delivered, int field, shd_label_need need,
                                   shardeal_error *error);

/* A sample's values of an item's field, where they are. Late ones are written now. */
const char *shd_field_table_source(const shd_field_table *item, const shd_sample *sample,
                                   shd_arena *arena, shardeal_status *status,
                                   shardeal_error *error);

/* A copy of them, as `type` in the arena. */
void *shd_field_table_values(const shd_field_table *item, const shd_sample *sample,
                             shardeal_type type, shd_arena *arena, int64_t *count,
                             shardeal_status *status, shardeal_error *error);
