/* The first rows of a table, cut at the separator that suits them best. */
#pragma once

#include "import/csv/rows.h"

#define TABLE_SAMPLE_ROWS 200

typedef struct table_sample {
  text_choice choice;
  char separator;
  table_row rows[TABLE_SAMPLE_ROWS]; /* none is blank */
  int count;
  int width;   /* the commonest count of cells */
  int fitting; /* the rows that have it */
  char file[sizeof(((text_files *)0)->name)];
} table_sample;

/* The sample starts out zeroed. Free it also after a failure. */
shardeal_status table_sample_take(table_sample *sample, const import_request *request,
                                  shardeal_error *error);
void table_sample_free(table_sample *sample);

/* Whether a row is a remark: it lacks the table's width and starts with '#' or a code fence, or it
 * is Excel's "sep=".
 */
bool table_is_remark(const table_row *row, int width);

int table_count_numbers(const table_row *row);
