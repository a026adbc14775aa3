#include "import/csv/totals.h"

#include "import/text/words.h"

#include <math.h>
#include <string.h>

#define TOTALS "|total|totals|sum|subtotal|sub-total|summe|gesamt|totale|totaal|"
#define LONE_TOTALS "|average|avg|mean|median|mittelwert|moyenne|"
#define TOLERANCE 0.005 /* a spreadsheet adds up more digits than it shows */

table_summary table_find_summary(const table_row *row, const char **label) {
  int c = text_is_digit(*row->cells[0]);
  while (c < row->count && !*row->cells[c]) c++;
  if (c == row->count || (unsigned char)*row->cells[c] < 'A') return TABLE_NO_SUMMARY;
  *label = row->cells[c];
  char words[64] = "|"; /* in small letters, and between bars as in the lists */
  size_t length = strcspn(*label, ":|");
  if (length + 3 > sizeof words) return TABLE_NO_SUMMARY;
  for (size_t i = 0; i < length; i++) words[i + 1] = (char)((*label)[i] | 0x20);
  words[length + 1] = '|';
  if (strstr(TOTALS, words) || strstr(words, " total|")) return TABLE_TOTAL;
  bool is_lone = strstr(LONE_TOTALS, words) || strstr(words, "|total ");
  return is_lone ? TABLE_LONE_TOTAL : TABLE_NO_SUMMARY;
}

void table_sums_add(table_sums *sums, const table_columns *columns, const table_row *row,
                    bool is_total) {
  for (int c = 0; c < columns->count && c < row->count; c++) {
    const table_column *column = &columns->items[c];
    text_number number;
    if (column->use == TABLE_NUMBERS &&
        table_parse_number(row->cells[c], column->decimal == ',' ? ',' : '.', &number) &&
        isfinite(number.real))
      *(is_total ? &sums[c].totals : &sums[c].data) += number.real;
  }
}

bool table_sums_agree(const table_sums *sums, int count) {
  int given = 0, agreeing = 0;
  for (const table_sums *sum = sums; sum < sums + count; sum++) {
    double margin = TOLERANCE * fabs(sum->totals);
    given += sum->totals != 0;
    agreeing +=
        fabs(sum->totals - sum->data) < margin || fabs(sum->totals - 2 * sum->data) < margin;
  }
  return agreeing * 2 > given;
}
