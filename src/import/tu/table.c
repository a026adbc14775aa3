#include "import/tu/table.h"

#include "import/text/number.h"
#include "import/text/walk.h"
#include "import/text/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static text_choice choice(const tu_table *table) {
  return (text_choice){TU_ENDINGS, TEXT_STRICT, .only = table->ending};
}

static shardeal_status store(const tu_table *table, text_number *number, char *value,
                             shardeal_error *error) {
  if (table->whole && !text_make_integer(number))
    return text_fail(&table->input, error, "%g is not a whole number", number->real);
  memcpy(value, table->whole ? (void *)&number->integer : (void *)&number->real, 8);
  return SHARDEAL_OK;
}

/* Counts a line's numbers, and stores the first table->width of them. */
static shardeal_status parse(const tu_table *table, const char *line, char *values, int64_t *count,
                             shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  line = text_skip_spaces(line);
  for (*count = 0; !status && *line; ++*count) {
    text_number number;
    const char *end = text_scan_number(line, &number);
    if (!end || (*end != ',' && !text_ends_word(*end)))
      return text_fail(&table->input, error, "expected a number, not '%.*s'", text_shown(line),
                       line);
    if (values && *count < table->width) status = store(table, &number, values + 8 * *count, error);
    line = text_skip_spaces(end);
    if (*line == ',') line = text_skip_spaces(line + 1);
  }
  return status;
}

static shardeal_status rewind_table(tu_table *table, shardeal_error *error) {
  text_close(&table->input);
  table->next = 0;
  return text_peek(&table->input, table->request, choice(table), error);
}

static shardeal_status count_rows(tu_table *table, shardeal_error *error) {
  char *line;
  shardeal_status status;
  while (!(status = text_next_filled_line(&table->input, &line, error))) {
    if (table->rows++ == 0) status = parse(table, line, NULL, &table->width, error);
    if (status) return status;
  }
  if (status != SHARDEAL_END) return status;
  char first[sizeof table->input.files.name];
  memcpy(first, table->input.files.name, sizeof first);
  status = text_next_file(&table->input, error);
  if (!status)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s and %s belong to two data sets; pack one at a time", first,
                         table->input.files.name);
  table->left_out = table->input.files.left_out;
  return status == SHARDEAL_END ? rewind_table(table, error) : status;
}

shardeal_status tu_table_open(tu_table *table, const import_request *request, const char *ending,
                              bool whole, shardeal_error *error) {
  *table = (tu_table){.request = request, .ending = ending, .whole = whole, .width = 1};
  shardeal_status status = text_open(&table->input, request, choice(table), error);
  if (!status) status = text_next_file(&table->input, error);
  table->present = !status;
  if (table->present) return count_rows(table, error);
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

void tu_table_close(tu_table *table) {
  text_close(&table->input);
}

shardeal_status tu_table_read(tu_table *table, int64_t row, void *values, shardeal_error *error) {
  char *line = NULL;
  int64_t count = 0;
  shardeal_status status = row < table->next ? rewind_table(table, error) : SHARDEAL_OK;
  if (status) return status;
  do status = text_next_filled_line(&table->input, &line, error);
  while (!status && table->next++ < row);
  if (status == SHARDEAL_END)
    return text_fail(&table->input, error, "the file changed while it was being packed");
  if (!status) status = parse(table, line, values, &count, error);
  if (!status && count != table->width)
    return text_fail(&table->input, error, "expected %" PRId64 " numbers, not %" PRId64,
                     table->width, count);
  return status;
}
