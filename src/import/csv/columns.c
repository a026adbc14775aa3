#include "import/csv/columns.h"

#include "import/text/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MANY_WORDS = 16 };

table_title table_column_title(const table_columns *columns, int column) {
  table_title title;
  const char *name = columns->items[column].name;
  if (*name)
    snprintf(title.text, sizeof title.text, "%s", name);
  else
    snprintf(title.text, sizeof title.text, "column %d", column + 1);
  return title;
}

static const char *skip_joiners(const char *text) {
  return text + strspn(text, " _-.");
}

/* Alike but for case, and for what joins their words. */
static bool names_match(const char *a, const char *b) {
  for (;; a++, b++) {
    a = skip_joiners(a);
    b = skip_joiners(b);
    if (strncasecmp(a, b, 1) != 0) return false;
    if (!*a) return true;
  }
}

/* Counts the columns with a name, and sets *found to the last. */
static int count_named(const table_columns *columns, const char *name, bool exactly, int *found) {
  int count = 0;
  for (int c = 0; c < columns->count; c++) {
    table_title title = table_column_title(columns, c);
    const char *own = *columns->items[c].name ? columns->items[c].name : title.text;
    if (!(exactly ? strcmp(own, name) == 0 : names_match(own, name))) continue;
    count++;
    *found = c;
  }
  return count;
}

/* By its name, or by its number from 1, or from -1 for the last. */
static shardeal_status find_column(const table_columns *columns, const table_layout *layout,
                                   const char *option, const char *name, int *found,
                                   shardeal_error *error) {
  text_number number;
  bool numbered = text_scan_number_word(name, &number) && number.is_integer;
  int count = count_named(columns, name, true, found);
  if (count == 0 && !numbered) count = count_named(columns, name, false, found);
  if (count > 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "--%s: %d columns are named '%s'; give the number of one", option, count,
                         name);
  if (count == 0 && numbered && number.integer >= -layout->needed &&
      number.integer <= columns->count && number.integer != 0) {
    *found = (int)(number.integer < 0 ? layout->needed + number.integer : number.integer - 1);
    count = 1;
  }
  if (count) return SHARDEAL_OK;
  name_listing names = {0};
  for (int c = 0; c < layout->needed; c++)
    name_list(&names, "%s", table_column_title(columns, c).text);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--%s: %s has no column '%s'%s%s", option,
                       layout->sample.file, name,
                       layout->header ? "; its columns are: "
                                      : ", and no header; give a number from 1",
                       layout->header ? names.text : "");
}

static shardeal_status apply_options(table_columns *columns, const table_layout *layout,
                                     const import_request *request, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int c = 0;
  const char *name;
  for (int i = 0; !status && (name = import_value_at(request->settings, "category", i)); i++) {
    status = find_column(columns, layout, "category", name, &c, error);
    columns->items[c].use = TABLE_CATEGORIES;
    columns->items[c].chosen = columns->items[c].literal = true;
  }
  for (int i = 0; !status && (name = import_value_at(request->settings, "drop", i)); i++) {
    status = find_column(columns, layout, "drop", name, &c, error);
    columns->items[c].use = TABLE_UNUSED;
  }
  for (int i = 0; !status && (name = import_value_at(request->settings, "round", i)); i++) {
    status = find_column(columns, layout, "round", name, &c, error);
    columns->items[c].may_round = true;
  }
  for (int i = 0; !status && (name = import_value_at(request->settings, "label", i)); i++) {
    status = find_column(columns, layout, "label", name, &c, error);
    table_column *column = &columns->items[c];
    if (!status && (column->use == TABLE_UNUSED || column->target == TABLE_Y))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--label: '%s' is dropped, or is a label already", name);
    column->chosen = true;
    column->target = TABLE_Y;
    column->place = columns->widths[TABLE_Y]++;
  }
  return status;
}

shardeal_status table_columns_open(table_columns *columns, const table_layout *layout,
                                   const import_request *request, shardeal_error *error) {
  const char *decimal = import_value(request->settings, "decimal");
  if (decimal && !text_is_among(decimal, "point|comma|.|,"))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--decimal takes point or comma, not '%s'",
                         decimal);
  shardeal_status status = SHARDEAL_OK;
  columns->items = import_allocate(layout->width, sizeof *columns->items, &status, error);
  columns->counts = import_allocate(layout->width, sizeof *columns->counts, &status, error);
  if (!columns->items || !columns->counts) return status;
  columns->count = layout->width;
  for (int c = 0; c < columns->count; c++) columns->items[c].name = table_column_name(layout, c);
  return apply_options(columns, layout, request, error);
}

void table_columns_free(table_columns *columns) {
  free(columns->items);
  free(columns->counts);
  tally_free(&columns->categories);
}

static int64_t most_categories(const table_column *column) {
  return column->chosen ? IMPORT_MAX_CATEGORIES : TABLE_MAX_CATEGORIES;
}

shardeal_status table_columns_survey(table_columns *columns, const table_row *row,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; !status && c < columns->count; c++) {
    table_column *column = &columns->items[c];
    if (column->use == TABLE_UNUSED) continue;
    const char *cell = c < row->count ? row->cells[c] : "";
    table_kind kind = table_classify(cell);
    if (column->literal && kind == TABLE_MISSING && *cell) kind = TABLE_TEXT;
    int64_t *counts = columns->counts[c];
    counts[kind]++;
    counts[TABLE_DRESSED] += table_is_number(kind) && table_is_dressed(cell);
    if (kind == TABLE_MISSING || counts[TABLE_OVERFLOWS] ||
        (table_is_number(kind) && column->use != TABLE_CATEGORIES))
      continue;
    int64_t known = columns->categories.count;
    bool is_short = strlen(cell) <= IMPORT_MAX_CATEGORY_BYTES;
    if (is_short)
      column->distinct += tally_add(&columns->categories, c, cell, &status, error) == known;
    counts[TABLE_OVERFLOWS] = !is_short || column->distinct > most_categories(column);
  }
  return status;
}

static int64_t count_numbers(const int64_t *counts) {
  int64_t numbers = 0;
  for (table_kind kind = TABLE_INTEGER; kind < TABLE_KINDS; kind++) numbers += counts[kind];
  return numbers;
}

void table_columns_forget(table_columns *columns) {
  memset(columns->counts, 0, (size_t)columns->count * sizeof *columns->counts);
  tally_free(&columns->categories);
  for (int c = 0; c < columns->count; c++) columns->items[c].distinct = 0;
}

static int64_t count_distinct(const table_columns *columns, int c) {
  return tally_start(&columns->categories, c + 1) - tally_start(&columns->categories, c);
}

/* A column is words if it has hardly any numbers, or if they are integers among many different
 * words, as tickets are. Other words among numbers, such as "unknown" or "<0.5", are errors when
 * their rows are read. */
static bool holds_words(const table_columns *columns, int c) {
  const int64_t *counts = columns->counts[c];
  int64_t numbers = count_numbers(counts), texts = counts[TABLE_TEXT];
  bool are_many = counts[TABLE_OVERFLOWS] || count_distinct(columns, c) > MANY_WORDS;
  bool are_whole = (counts[TABLE_INTEGER] + counts[TABLE_UNMARKED]) * 2 > numbers;
  return numbers * 10 < texts || (are_many && are_whole && texts * 10 >= numbers);
}

bool table_columns_decide(table_columns *columns) {
  bool is_complete = true;
  for (int c = 0; c < columns->count; c++) {
    table_column *column = &columns->items[c];
    if (column->use != TABLE_UNDECIDED) continue;
    column->use = holds_words(columns, c) ? TABLE_CATEGORIES : TABLE_NUMBERS;
    if (column->use == TABLE_CATEGORIES && count_numbers(columns->counts[c])) is_complete = false;
  }
  return is_complete;
}

int table_truth(const char *cell) {
  return text_is_among(cell, "true|yes") ? 1 : text_is_among(cell, "false|no") ? 0 : -1;
}

static bool holds_truth(const import_tally *categories, int64_t first, int64_t count) {
  for (int64_t i = first; i < first + count; i++)
    if (table_truth(tally_text(categories, i)) < 0) return false;
  return count > 0;
}

/* Categories come again; names, dates and remarks mostly don't. */
static shardeal_status settle_words(table_columns *columns, int c, shardeal_error *error) {
  table_column *column = &columns->items[c];
  const int64_t *counts = columns->counts[c];
  column->first_category = tally_start(&columns->categories, c);
  int64_t distinct = count_distinct(columns, c);
  int64_t cells = counts[TABLE_DASH] + counts[TABLE_TEXT] + count_numbers(counts);
  column->distinct = distinct;
  bool too_many = counts[TABLE_OVERFLOWS] || distinct > most_categories(column);
  if (too_many && column->chosen)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'%s' is past the limit of %d categories, or of %d bytes in one",
                         table_column_title(columns, c).text, IMPORT_MAX_CATEGORIES,
                         IMPORT_MAX_CATEGORY_BYTES);
  column->is_truth = !too_many && !column->literal &&
                     holds_truth(&columns->categories, column->first_category, distinct);
  bool rare =
      (distinct > MANY_WORDS && distinct * 2 > cells) || (distinct > 4 && distinct == cells);
  if (too_many || (rare && !column->chosen && !column->is_truth)) column->use = TABLE_FREE_TEXT;
  return SHARDEAL_OK;
}

/* A column's own numbers settle its decimal mark, or else those of the whole table. */
static char find_decimal(const int64_t *counts, const int64_t table[TABLE_KINDS], char separator) {
  if (counts[TABLE_POINT] || counts[TABLE_COMMA])
    return counts[TABLE_POINT] >= counts[TABLE_COMMA] ? '.' : ',';
  if (!counts[TABLE_POINT_OR_GROUP] && !counts[TABLE_COMMA_OR_GROUP]) return '.';
  if (!table[TABLE_POINT] != !table[TABLE_COMMA]) return table[TABLE_POINT] ? '.' : ',';
  return counts[TABLE_COMMA_OR_GROUP] || separator == ';' ? 0 : '.';
}

static void settle_decimals(table_columns *columns, char separator, const char *given) {
  int64_t table[TABLE_KINDS] = {0};
  for (int c = 0; c < columns->count; c++)
    for (int kind = 0; columns->items[c].use == TABLE_NUMBERS && kind < TABLE_KINDS; kind++)
      table[kind] += columns->counts[c][kind];
  for (int c = 0; c < columns->count; c++)
    columns->items[c].decimal = (char)(!given ? find_decimal(columns->counts[c], table, separator)
                                       : text_is_among(given, "point|.") ? '.'
                                                                         : ',');
}

/* pandas and R write row numbers without a name, and pandas reads them back as "Unnamed: 0". They
 * needn't count up: the rows may have been filtered or shuffled. */
static bool numbers_rows(const table_columns *columns, const table_layout *layout, int c) {
  const table_column *column = &columns->items[c];
  const int64_t *counts = columns->counts[c];
  bool is_nameless = (c == 0 && !*column->name) || strcmp(column->name, "Unnamed: 0") == 0 ||
                     strncmp(column->name, "Unnamed: 0.", 11) == 0;
  return layout->header && is_nameless && column->use == TABLE_NUMBERS && !column->chosen &&
         !counts[TABLE_TEXT] && count_numbers(counts) == counts[TABLE_INTEGER];
}

shardeal_status table_columns_settle(table_columns *columns, const table_layout *layout,
                                     const import_request *request, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  settle_decimals(columns, layout->sample.separator, import_value(request->settings, "decimal"));
  columns->whole_labels = true;
  for (int c = 0; !status && c < columns->count; c++) {
    table_column *column = &columns->items[c];
    const int64_t *counts = columns->counts[c];
    int64_t numbers = count_numbers(counts);
    if (column->use == TABLE_CATEGORIES) status = settle_words(columns, c, error);
    if (numbers_rows(columns, layout, c)) column->use = TABLE_ROW_NUMBERS;
    if (column->use == TABLE_NUMBERS && numbers == 0 && !*column->name && !column->chosen &&
        c >= layout->needed)
      column->use = TABLE_UNUSED;
    if (!table_is_stored(column)) continue;
    if (column->target == TABLE_X)
      column->place = columns->widths[TABLE_X]++;
    else if (column->use == TABLE_CATEGORIES)
      columns->lacks_codes |= counts[TABLE_MISSING] > 0;
    else if (numbers > counts[TABLE_INTEGER] || counts[TABLE_MISSING] || counts[TABLE_DASH])
      columns->whole_labels = false;
  }
  return status;
}
