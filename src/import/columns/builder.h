/* Makes tables for a reader that meets its values a sample at a time. */
#pragma once

#include "import/columns/table.h"
#include "import/tally.h"

/* It starts out zeroed. Its memory is reused from table to table. */
typedef struct column_builder {
  bool keeps_values;     /* which a survey doesn't need */
  import_tally names;    /* of the columns, grouped by their forms */
  import_buffer growing; /* the columns, by that number */
  import_buffer finished, source, sources, numbers;
  int64_t size;
  int64_t last; /* the column that got the last value */
} column_builder;

void column_builder_free(column_builder *builder);
void column_builder_clear(column_builder *builder);

/* Gives the next sample a value, and returns zeroed room for it if values are kept. It treats
 * `status` as import_allocate does.
 *
 * `form` has the column's name, place and type, at most one axis, and a `detail` that stays valid.
 * Its `rows` are the sample's, or -1 for one row without that axis. With `labels`, that one string
 * is the value. */
void *column_builder_add(column_builder *builder, const column *form, shardeal_status *status,
                         shardeal_error *error);

/* Ends a sample. Messages will call it by this file and line. */
shardeal_status column_builder_end_sample(column_builder *builder, const char *file, int64_t line,
                                          shardeal_error *error);

/* The table is valid until the builder changes. */
shardeal_status column_builder_finish(column_builder *builder, column_table *table,
                                      shardeal_error *error);
