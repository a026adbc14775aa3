#include "import/csv/rows.h"

#include "import/text/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Reads "7" or "1-3", and the comma after it. NULL for anything else. */
static const char *scan_range(const char *text, long long *first, long long *last) {
  char *end;
  if (!text_is_digit(*text)) return NULL;
  *first = *last = strtoll(text, &end, 10);
  if (*end == '-' && text_is_digit(end[1])) *last = strtoll(end + 1, &end, 10);
  if (*first < 1 || *last < *first || (*end && *end != ',')) return NULL;
  return end + (*end == ',');
}

shardeal_status table_check_skipped(const char *skipped, shardeal_error *error) {
  long long first, last;
  const char *rest = skipped ? skipped : "";
  while (rest && *rest) rest = scan_range(rest, &first, &last);
  if (rest) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "--skip-lines takes line numbers from 1, such as 1-3,7, not '%s'", skipped);
}

static bool is_skipped(const table_rows *rows) {
  long long first, last;
  for (const char *rest = rows->skipped; rest && (rest = scan_range(rest, &first, &last));)
    if (first <= rows->input->line_number && rows->input->line_number <= last) return true;
  return false;
}

static shardeal_status add_cell(table_rows *rows, char *cell, shardeal_error *error) {
  table_row *row = &rows->row;
  cell = text_trim(cell);
  if (!*cell && rows->separator == ' ') return SHARDEAL_OK;
  if (row->count == TABLE_MAX_COLUMNS)
    return text_fail(rows->input, error, "the row is past the limit of %d columns",
                     TABLE_MAX_COLUMNS);
  shardeal_status status = import_buffer_append(&rows->cells, (void *)&cell, sizeof cell, error);
  if (status) return status;
  row->cells = (char **)rows->cells.data;
  row->count++;
  if (*cell) {
    row->filled++;
    row->extent = row->count;
  }
  return SHARDEAL_OK;
}

static shardeal_status split_plainly(table_rows *rows, char *line, shardeal_error *error) {
  for (;;) {
    char *end = strchr(line, rows->separator);
    if (end) *end = '\0';
    shardeal_status status = add_cell(rows, line, error);
    if (status || !end) return status;
    line = end + 1;
  }
}

/* Where a row with quotes stands, by the rules of RFC 4180. Spaces may surround a quoted cell. */
typedef enum quoting { AT_START, IN_PLAIN, IN_QUOTES, AT_QUOTE, AFTER_QUOTES, BROKEN } quoting;

/* Appends a line's cells to `text`, which has room for it, each with a terminator. The line ends
 * the row if this returns AT_START. */
static quoting unquote(const char *line, char separator, quoting state, import_buffer *text) {
  char *cells = text->data;
  do {
    char c = *line;
    if (state == IN_QUOTES) {
      if (c == '"')
        state = AT_QUOTE;
      else
        cells[text->size++] = (char)(c ? c : '\n');
    } else if (!c || c == separator) {
      cells[text->size++] = '\0';
      state = AT_START;
    } else if (c == '"') {
      if (state == IN_PLAIN || state == AFTER_QUOTES) return BROKEN;
      if (state == AT_QUOTE) cells[text->size++] = c;
      state = IN_QUOTES;
    } else if (state == AT_QUOTE || state == AFTER_QUOTES) {
      if (c != ' ') return BROKEN;
      state = AFTER_QUOTES;
    } else if (c != ' ' || state == IN_PLAIN) {
      cells[text->size++] = c;
      state = IN_PLAIN;
    }
  } while (*line++);
  return state;
}

/* A line that isn't quoted by the rules, such as 5" disk, has its quotes as plain characters. */
static shardeal_status split_quoted(table_rows *rows, char *line, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  quoting state = AT_START;
  rows->text.size = 0;
  for (int64_t start = rows->input->offset; !status;) {
    size_t room = strlen(line) + 1;
    if (!import_buffer_extend(&rows->text, 1, room, &status, error)) break;
    rows->text.size -= room;
    state = unquote(line, rows->separator, state, &rows->text);
    if (state != IN_QUOTES) break;
    status = text_next_line(rows->input, &line, error);
    if (!status && rows->input->offset - start > TEXT_MAX_LINE) break;
  }
  if (status < 0) return status;
  if (state == BROKEN && rows->input->line_number == rows->row.line)
    return split_plainly(rows, line, error);
  if (state != AT_START)
    return text_fail(rows->input, error, "a quote that opens on line %" PRId64 " is not closed",
                     rows->row.line);
  for (char *cell = rows->text.data, *end = cell + rows->text.size, *next; !status && cell < end;
       cell = next) {
    next = cell + strlen(cell) + 1;
    status = add_cell(rows, cell, error);
  }
  return status;
}

shardeal_status table_rows_next(table_rows *rows, bool split, shardeal_error *error) {
  char *line;
  shardeal_status status;
  do status = text_next_line(rows->input, &line, error);
  while (!status && is_skipped(rows));
  if (status) return status;
  rows->row = (table_row){.line = rows->input->line_number};
  rows->cells.size = 0;
  if (rows->separator == ' ')
    for (char *tab = line; (tab = strchr(tab, '\t'));) *tab = ' ';
  if (strchr(line, '"')) return split_quoted(rows, line, error);
  return split ? split_plainly(rows, line, error) : SHARDEAL_OK;
}

void table_rows_free(table_rows *rows) {
  import_buffer_free(&rows->cells);
  import_buffer_free(&rows->text);
}

bool table_rows_equal(const table_row *a, const table_row *b) {
  if (a->extent != b->extent) return false;
  for (int c = 0; c < a->extent; c++)
    if (strcasecmp(a->cells[c], b->cells[c]) != 0) return false;
  return true;
}
