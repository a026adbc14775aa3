/* Rows that sum up the others, as a spreadsheet's last row does. A label only raises the suspicion,
 * since Total is also a company; the numbers or --totals settle it. */
#pragma once

#include "import/csv/columns.h"

typedef enum table_summary {
  TABLE_NO_SUMMARY,
  TABLE_TOTAL,      /* "Total", "Sum" or "Apples total" */
  TABLE_LONE_TOTAL, /* "Average" or "Total 2020", which are categories if they recur in a file */
} table_summary;

/* Judges a row by its label: the first cell that is neither empty nor a leading number. */
table_summary table_find_summary(const table_row *row, const char **label);

/* Of one column. */
typedef struct table_sums {
  double data, totals;
} table_sums;

/* `sums` has an entry for each column. */
void table_sums_add(table_sums *sums, const table_columns *columns, const table_row *row,
                    bool is_total);

/* Whether the totals add up to the data in most of the columns that have some. Subtotals beside a
 * grand total count the data twice. */
bool table_sums_agree(const table_sums *sums, int count);
