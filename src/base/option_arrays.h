/* The options that hold numbers: a plain list of them, or a table for each of some fields. Text
 * is parsed into the arrays that the typed setters take, and one check serves both. */
#pragma once

#include "base/text.h"

#include <shardeal/options.h>

typedef struct shd_table_form {
  bool (*accepts)(double number); /* NULL for any finite one */
  const char *number, *text;      /* for messages: what `accepts` wants, and how an item is typed */
  enum { SHD_NONE_PAIR, SHD_NEIGHBOURS_PAIR, SHD_HALVES_PAIR } pairing; /* 1/2, 1:2/3:4, 1/2:3/4 */
  bool has_source, has_axis;
} shd_table_form;

/* A plain list is one table without a field. Each table owns its numbers and names. */
typedef struct shd_tables {
  int count;
  shardeal_table *items;
} shd_tables;

/* Adds a checked copy, or leaves the tables as they were. */
shardeal_status shd_tables_add(shd_tables *tables, const shd_table_form *form,
                               const shardeal_table *table, shardeal_error *error);

/* Adds "8,1,1" as one table, or each item of "x=1/2,y=3" if the form has a `text`. */
shardeal_status shd_tables_parse(shd_tables *tables, const shd_table_form *form, const char *text,
                                 shardeal_error *error);

/* NULL if there is none. A leading slash doesn't count. */
const shardeal_table *shd_table_of(const shd_tables *tables, const char *field);

/* The one table of a plain list, which is empty if the option was not given. */
static inline shardeal_table shd_numbers_of(const shd_tables *list) {
  return list->count ? list->items[0] : (shardeal_table){0};
}

uint64_t shd_tables_hash(const shd_tables *tables);
void shd_tables_free(shd_tables *tables);
