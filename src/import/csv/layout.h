/* Where a table starts in its file, and whether it has a header. */
#pragma once

#include "import/csv/sample.h"

typedef struct table_layout {
  table_sample sample;
  const table_row *header; /* in the sample, or NULL */
  int rows_above;          /* titles and remarks before the header, or before the data */
  int width;
  int needed; /* cells that each row must have: the columns after them may be a mere separator */
  /* The header's cell for the first column: -1 if it lacks one, as R writes it, and 1 after the
   * '#' of a remark. */
  int first_name;
} table_layout;

/* The layout starts out zeroed. Free its sample also after a failure. */
shardeal_status table_find_layout(table_layout *layout, const import_request *request,
                                  shardeal_error *error);

/* A column's name in the header, or "". */
const char *table_column_name(const table_layout *layout, int column);
