/* What the derivations that change a field's values by a table have in common. */
#ifndef SHD_NUMBERS_H
#define SHD_NUMBERS_H

#include "derive/derivation.h"

/* One item of such an option: a field, and the numbers after its name. */
typedef struct shd_field_table {
  int field, level;
  shardeal_type type; /* that the field had before */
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

/* Finds the fields of an option's tables, and copies their numbers. */
shardeal_status shd_field_tables_parse(shd_field_tables *tables, const shd_tables *list,
                                       shd_delivered *delivered, shardeal_error *error);
void shd_field_tables_free(void *tables);

/* A sample's values of an item's field, as `type` in the arena. */
void *shd_field_table_values(const shd_field_table *item, const shd_sample *sample,
                             shardeal_type type, shd_arena *arena, int64_t *count,
                             shardeal_status *status, shardeal_error *error);

#endif
