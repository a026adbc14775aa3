/* What becomes of each column of a table. */
#pragma once

#include "import/csv/cell.h"
#include "import/csv/layout.h"
#include "import/tally.h"

/* A column of words with more is free text, unless --label or --category names it. */
#define TABLE_MAX_CATEGORIES 1000

enum { TABLE_X, TABLE_Y, TABLE_TARGETS };
enum { TABLE_OVERFLOWS = TABLE_KINDS, TABLE_DRESSED, TABLE_COUNTS };

typedef enum table_use {
  TABLE_UNDECIDED,
  TABLE_NUMBERS,
  TABLE_CATEGORIES,
  TABLE_FREE_TEXT,
  TABLE_ROW_NUMBERS,
  TABLE_UNUSED
} table_use;

typedef struct table_column {
  const char *name; /* "" if it has none */
  table_use use;
  int target, place; /* the column of x or y that it becomes */
  bool chosen;       /* by --label or --category */
  bool literal;      /* by --category: only an empty cell is missing */
  bool may_round;    /* by --round */
  bool is_truth;     /* its categories all say true or false, and their codes are 1 and 0 */
  char decimal;      /* of numbers; 0 if the table doesn't settle it */
  int64_t distinct, first_category;
} table_column;

/* It starts out zeroed. */
typedef struct table_columns {
  int count;
  table_column *items;
  int64_t (*counts)[TABLE_COUNTS]; /* of each column's cells, by kind */
  import_tally categories;         /* grouped by column */
  int widths[TABLE_TARGETS];
  bool whole_labels; /* whether y is int64 */
  bool lacks_codes;  /* in some rows of a label */
} table_columns;

static inline bool table_is_stored(const table_column *column) {
  return column->use == TABLE_NUMBERS || column->use == TABLE_CATEGORIES;
}

/* Whether there is the field has_y. An int64 can't be NaN, so only that tells of a missing label.
 */
static inline bool table_has_flag(const table_columns *columns) {
  return columns->whole_labels && columns->lacks_codes;
}

/* Applies --label, --drop, --category and --round. */
shardeal_status table_columns_open(table_columns *columns, const table_layout *layout,
                                   const import_request *request, shardeal_error *error);
void table_columns_free(table_columns *columns);

shardeal_status table_columns_survey(table_columns *columns, const table_row *row,
                                     shardeal_error *error);

/* Forgets the survey. */
void table_columns_forget(table_columns *columns);

/* With the merged survey, tells numbers from words. False if a column has both and counts as words:
 * its numbers are categories too, so the table must be surveyed again. */
bool table_columns_decide(table_columns *columns);

/* Tells categories from free text and data from row numbers, and gives each column its place. */
shardeal_status table_columns_settle(table_columns *columns, const table_layout *layout,
                                     const import_request *request, shardeal_error *error);

/* 1 or 0 for a word that says true or false, in any case; else -1. */
int table_truth(const char *cell);

/* A column's name, or else "column" and its number from 1. */
typedef struct table_title {
  char text[SHARDEAL_MAX_NAME + 1];
} table_title;
table_title table_column_title(const table_columns *columns, int column);
