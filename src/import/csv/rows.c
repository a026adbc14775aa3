#include "import/csv/rows.h"

#include "import/text/words.h"

#include <csv.h>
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

/* A row with quotes, which libcsv reads. */
typedef struct quoted {
  struct csv_parser parser;
  import_buffer *text; /* its cells, each with a terminator */
  bool has_ended;
  shardeal_status status;
  shardeal_error *error;
} quoted;

static void end_cell(void *text, size_t size, void *context) {
  quoted *row = context;
  char *cell = import_buffer_extend(row->text, 1, size + 1, &row->status, row->error);
  if (cell && size) memcpy(cell, text, size);
}

static void end_row(int terminator, void *context) {
  (void)terminator;
  ((quoted *)context)->has_ended = true;
}

/* False if the line breaks the rules for quotes, or after a failure. */
static bool feed(quoted *row, const char *line) {
  size_t length = strlen(line);
  bool fed = csv_parse(&row->parser, line, length, end_cell, end_row, row) == length &&
             csv_parse(&row->parser, "\n", 1, end_cell, end_row, row) == 1;
  if (!fed && csv_error(&row->parser) != CSV_EPARSE)
    row->status = shardeal_fail(row->error, SHARDEAL_ERROR_MEMORY, "out of memory for a cell");
  return fed && !row->status;
}

static int is_padding(unsigned char c) {
  return c == ' ';
}

static int is_never_padding(unsigned char c) {
  (void)c;
  return 0;
}

/* A line that isn't quoted by the rules, such as 5" disk, has its quotes as plain characters. */
static shardeal_status split_quoted(table_rows *rows, char *line, shardeal_error *error) {
  quoted row = {.text = &rows->text, .error = error};
  rows->text.size = 0;
  csv_init(&row.parser, CSV_STRICT);
  csv_set_delim(&row.parser, (unsigned char)rows->separator);
  csv_set_space_func(&row.parser, rows->separator == ' ' ? is_never_padding : is_padding);
  csv_set_blk_size(&row.parser, strlen(line) + 2);
  bool is_plain = !feed(&row, line), goes_on = !is_plain;
  csv_set_blk_size(&row.parser, 1 << 16); /* what a cell of many lines grows by */
  for (int64_t start = rows->input->offset; goes_on && !row.has_ended;) {
    row.status = text_next_line(rows->input, &line, error);
    goes_on = !row.status && rows->input->offset - start <= TEXT_MAX_LINE && feed(&row, line);
  }
  csv_free(&row.parser);
  if (row.status < 0) return row.status;
  if (is_plain) return split_plainly(rows, line, error);
  if (!goes_on)
    return text_fail(rows->input, error, "a quote that opens on line %" PRId64 " is not closed",
                     rows->row.line);
  for (char *cell = rows->text.data, *end = cell + rows->text.size, *next;
       !row.status && cell < end; cell = next) {
    next = cell + strlen(cell) + 1;
    row.status = add_cell(rows, cell, error);
  }
  return row.status;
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
