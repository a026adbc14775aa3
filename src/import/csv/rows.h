/* The rows of a table, cut into cells without quotes and surrounding spaces. */
#pragma once

#include "import/text/input.h"

#define TABLE_ENDINGS ".csv .tsv .tab .psv"
#define TABLE_CHOICE ((text_choice){TABLE_ENDINGS, .leniency = TEXT_ANY_PLAIN})
#define TABLE_MAX_COLUMNS 262144

typedef struct table_row {
  char **cells;
  int count;
  int filled; /* cells that aren't empty */
  int extent; /* up to the last of those */
  int64_t line;
} table_row;

/* Set the first three members, and zero the rest. */
typedef struct table_rows {
  text_input *input;
  char separator;      /* ' ' stands for any run of spaces and tabs */
  const char *skipped; /* --skip-lines */
  table_row row;       /* the last one */
  import_buffer cells, text;
} table_rows;

/* Reads the file's next row, which may be blank. SHARDEAL_END after the last. Without `split` it
 * only finds the row's end. */
shardeal_status table_rows_next(table_rows *rows, bool split, shardeal_error *error);
void table_rows_free(table_rows *rows);

/* Fails unless the text is NULL, or a list such as "1-3,7". */
shardeal_status table_check_skipped(const char *skipped, shardeal_error *error);

/* Whether two rows have the same cells, in any case, and whatever empty ones follow. */
bool table_rows_equal(const table_row *a, const table_row *b);
