/* A header shows by words where the rows below have numbers. */
#include "import/csv/layout.h"

#include "import/csv/cell.h"
#include "import/text/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_OR_DATA                                                                             \
  "could be the columns' names, or data; say which with --header yes or --header no"

enum { LARGE = 100 /* as years and wavelengths are */ };

/* What the later rows of the sample are like. */
typedef struct body {
  const table_sample *sample;
  bool *numeric; /* by column */
  int numeric_count;
  int extent, fewest_filled;
  import_settings settings;
} body;

/* A row's cells in the numeric columns. */
typedef struct tally {
  int numbers, texts;
} tally;

static void study(body *self) {
  const table_sample *sample = self->sample;
  const table_row *first = sample->rows + sample->count / 2, *end = sample->rows + sample->count;
  self->fewest_filled = sample->width;
  for (const table_row *row = first; row < end; row++) {
    if (row->count != sample->width) continue;
    if (row->extent > self->extent) self->extent = row->extent;
    if (row->filled < self->fewest_filled) self->fewest_filled = row->filled;
  }
  for (int c = 0; c < sample->width; c++) {
    tally cells = {0};
    for (const table_row *row = first; row < end; row++) {
      table_kind kind = row->count == sample->width ? table_classify(row->cells[c]) : TABLE_MISSING;
      cells.numbers += table_is_number(kind);
      cells.texts += kind == TABLE_TEXT;
    }
    self->numeric[c] = cells.numbers > 0 && cells.numbers >= cells.texts;
    self->numeric_count += self->numeric[c];
  }
}

static tally tally_row(const body *self, const table_row *row) {
  tally cells = {0};
  for (int c = 0; c < row->count && c < self->sample->width; c++) {
    table_kind kind = self->numeric[c] ? table_classify(row->cells[c]) : TABLE_MISSING;
    cells.numbers += table_is_number(kind);
    cells.texts += kind == TABLE_TEXT;
  }
  return cells;
}

/* Whether a row spans the table, as a title doesn't. */
static bool is_full(const body *self, const table_row *row) {
  bool lacks_row_names = row->filled == self->extent - 1 && row->filled > 1;
  return !table_is_remark(row, self->sample->width) &&
         (row->count >= self->extent || lacks_row_names) &&
         (row->filled * 2 > self->extent ||
          (row->filled >= self->fewest_filled && row->filled > 1) ||
          (row->filled == 1 && self->extent == 2 && !*row->cells[0]));
}

static int next_full_row(const body *self, int first) {
  while (first < self->sample->count && !is_full(self, &self->sample->rows[first])) first++;
  return first;
}

static int count_names(const table_row *row) {
  int count = 0;
  for (int c = 0; c < row->count; c++)
    count += *row->cells[c] && (c == 0 || strcmp(row->cells[c], row->cells[c - 1]) != 0);
  return count;
}

static shardeal_status fail_at(const body *self, int row, const char *cause,
                               shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s:%" PRId64 ": %s", self->sample->file,
                       self->sample->rows[row].line, cause);
}

static bool has_cell(const table_row *row, const char *text) {
  for (int c = 0; c < row->count; c++)
    if (strcmp(row->cells[c], text) == 0) return true;
  return false;
}

/* Whether an option calls a column by a name that one row has, and the other lacks. */
static bool is_preferred(const body *self, const table_row *row, const table_row *other) {
  for (int i = 0; i < self->settings.count; i++) {
    import_setting given = self->settings.items[i];
    if (text_is_exactly_among(given.name, "label|drop|category") &&
        !table_is_number(table_classify(given.value)) && has_cell(row, given.value) &&
        !has_cell(other, given.value))
      return true;
  }
  return false;
}

/* As "<0.5" is, where an instrument saw nothing. */
static bool has_bound(const table_row *row) {
  for (int c = 0; c < row->count; c++) {
    size_t sign = strspn(row->cells[c], "<>= ");
    if (sign && table_is_number(table_classify(row->cells[c] + sign))) return true;
  }
  return false;
}

/* Of several rows of words, the header is the last, if it has the most names or stands apart.
 * What the user has said comes first. */
static shardeal_status choose_among_headers(const body *self, int *header, shardeal_error *error) {
  const table_row *rows = self->sample->rows;
  for (int r; (r = next_full_row(self, *header + 1)) < self->sample->count; *header = r) {
    tally cells = tally_row(self, &rows[r]);
    if (cells.texts <= cells.numbers || (cells.texts == 1 && self->extent > 2)) break;
    if (is_preferred(self, &rows[*header], &rows[r])) break;
    bool apart = rows[r].line > rows[r - 1].line + 1 || rows[*header].cells[0][0] == '#';
    if (apart || count_names(&rows[r]) > count_names(&rows[*header])) continue;
    if (import_value(self->settings, "header") || has_bound(&rows[r])) break;
    return fail_at(self, r,
                   "this row and one above it both look like the header; leave out titles and "
                   "units with --skip-lines, or give --header yes if this row is data",
                   error);
  }
  return SHARDEAL_OK;
}

static bool parse_with_any_mark(const char *cell, text_number *number) {
  return table_parse_number(cell, '.', number) || table_parse_number(cell, ',', number);
}

/* A row's numbers, if each is above the one before; else zeroed. */
typedef struct rise {
  double first;
  int count;
  bool counts_up; /* they are whole, and there are equal steps between them */
} rise;

static rise find_rise(const body *self, int number) {
  const table_row *row = &self->sample->rows[number];
  rise found = {0};
  double previous = 0, step = 0;
  bool is_even = true;
  for (int c = !*row->cells[0]; c < row->count && c < self->sample->width; c++) {
    text_number value;
    if (!self->numeric[c]) continue;
    if (!parse_with_any_mark(row->cells[c], &value) || (found.count && !(value.real > previous)))
      return (rise){0};
    if (found.count == 0) found.first = value.real;
    if (found.count == 1) step = value.real - previous;
    is_even &= value.is_integer && (found.count == 0 || value.real - previous == step);
    found.counts_up = ++found.count > 1 && is_even;
    previous = value.real;
  }
  return found;
}

/* Numbers may be names too: pandas' 0, 1, 2, or years, or wavelengths. A row is in doubt if it
 * counts up and the next doesn't, or if it rises from a large number and no later one from one of
 * that size. */
static shardeal_status judge_numbers(const body *self, int row, bool *is_header,
                                     shardeal_error *error) {
  if (row + 1 == self->sample->count) return SHARDEAL_OK;
  rise own = find_rise(self, row);
  *is_header = own.counts_up && own.first == 0 && !*self->sample->rows[row].cells[0];
  bool counts_alone = own.counts_up && (own.first == 0 || own.first >= LARGE) &&
                      !find_rise(self, row + 1).counts_up;
  bool rises_alone = own.count > 2 && own.first >= LARGE;
  for (int r = row + 1; rises_alone && r < self->sample->count; r++) {
    rise other = find_rise(self, r);
    rises_alone =
        !(other.count > 2 && other.first > own.first / 10 && other.first < own.first * 10);
  }
  if (*is_header || !(counts_alone || rises_alone)) return SHARDEAL_OK;
  return fail_at(self, row, "these numbers " HEADER_OR_DATA, error);
}

/* Whether a row with words over numbers is no row of data with a stray word. Numbers that are
 * names rise, as years and wavelengths do. */
static bool is_surely_header(const body *self, const table_row *row) {
  tally cells = tally_row(self, row);
  if (cells.texts > cells.numbers || !self->numeric_count) return true;
  double previous = -INFINITY;
  for (int c = 0; c < row->count; c++) {
    text_number number;
    if (!parse_with_any_mark(row->cells[c], &number)) continue;
    if (!(number.real > previous)) return false;
    previous = number.real;
  }
  return cells.numbers > 1 + table_is_number(table_classify(row->cells[0]));
}

/* In a table of words alone, names are what doesn't come again in its column. */
static bool recurs(const table_sample *sample, int row) {
  const table_row *first = &sample->rows[row];
  for (const table_row *other = first + 1; other < sample->rows + sample->count; other++) {
    if (table_rows_equal(first, other)) continue;
    for (int c = 0; c < first->count && c < other->count; c++)
      if (*first->cells[c] && strcmp(first->cells[c], other->cells[c]) == 0) return true;
  }
  return false;
}

/* Without a header, only a remark or a lone title is surely no data and no damaged header. */
static shardeal_status check_above_data(const body *self, int first, shardeal_error *error) {
  for (int r = 0; r < first; r++) {
    const table_row *row = &self->sample->rows[r];
    bool title = row->filled == 1 && self->extent > 2 &&
                 (row->count == 1 || tally_row(self, row).texts == 1);
    if (!title && !table_is_remark(row, self->sample->width))
      return fail_at(self, r,
                     "this row could be a title, a header or data; settle it with --skip-lines, "
                     "--header or --separator",
                     error);
  }
  return SHARDEAL_OK;
}

static bool looks_like_header(const body *self, int row) {
  return self->numeric_count ? tally_row(self, &self->sample->rows[row]).texts > 0
                             : !recurs(self->sample, row);
}

/* Whether a row is "# a b c" over three columns, as NumPy's savetxt writes it. */
static bool names_in_remark(const table_sample *sample, const table_row *row) {
  return sample->separator == ' ' && row->count == sample->width + 1 &&
         strcmp(row->cells[0], "#") == 0 && table_count_numbers(row) == 0;
}

/* The last remark above the data, if it names the columns and no header follows; else -1. */
static int find_naming_remark(const body *self) {
  const table_sample *sample = self->sample;
  int data = next_full_row(self, 0);
  while (data < sample->count && sample->rows[data].cells[0][0] == '#') data++;
  bool found = data > 0 && data < sample->count &&
               names_in_remark(sample, &sample->rows[data - 1]) && !looks_like_header(self, data);
  return found ? data - 1 : -1;
}

static shardeal_status find_start(const body *self, int *start, bool *is_header,
                                  shardeal_error *error) {
  const table_sample *sample = self->sample;
  bool was_told = import_is(self->settings, "header", "yes");
  if (import_is(self->settings, "header", "no")) {
    while (*start < sample->count && table_is_remark(&sample->rows[*start], sample->width))
      ++*start;
    return SHARDEAL_OK;
  }
  *start = find_naming_remark(self);
  *is_header = *start >= 0;
  if (*is_header) return SHARDEAL_OK;
  *start = next_full_row(self, 0);
  if (*start == sample->count) *start = 0;
  *is_header = was_told || looks_like_header(self, *start);
  if (!*is_header) {
    shardeal_status status = judge_numbers(self, *start, is_header, error);
    return status || *is_header ? status : check_above_data(self, *start, error);
  }
  shardeal_status status = choose_among_headers(self, start, error);
  if (status || was_told || is_surely_header(self, &sample->rows[*start])) return status;
  return fail_at(self, *start, "this row " HEADER_OR_DATA, error);
}

shardeal_status table_find_layout(table_layout *layout, const import_request *request,
                                  shardeal_error *error) {
  table_sample *sample = &layout->sample;
  shardeal_status status = table_sample_take(sample, request, error);
  body rows = {sample, .settings = request->settings,
               .numeric = import_allocate(sample->width, sizeof(bool), &status, error)};
  if (!rows.numeric) return status;
  study(&rows);
  bool has_header = false;
  status = find_start(&rows, &layout->rows_above, &has_header, error);
  free(rows.numeric);
  layout->width = sample->width;
  layout->needed = rows.extent;
  if (status || !has_header) return status;
  const table_row *header = layout->header = &sample->rows[layout->rows_above];
  layout->first_name = names_in_remark(sample, header) ? 1 : -(header->count == rows.extent - 1);
  int named = header->extent - layout->first_name;
  if (named > layout->needed) layout->needed = named;
  if (named > layout->width) layout->width = named;
  return SHARDEAL_OK;
}

const char *table_column_name(const table_layout *layout, int column) {
  column += layout->first_name;
  if (!layout->header || column < 0 || column >= layout->header->count) return "";
  const char *name = layout->header->cells[column];
  return column == 0 && strncmp(name, "# ", 2) == 0 ? text_skip_spaces(name + 1) : name;
}
