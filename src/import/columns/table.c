#include "import/columns/table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

shardeal_status column_fail(const column_table *table, int64_t sample, shardeal_error *error,
                            const char *format, ...) {
  char cause[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s%" PRId64 ": %s",
                       table->source + (table->sources ? table->sources[sample] : 0),
                       table->numbers ? table->numbers[sample] : table->first + sample, cause);
}

/* The encoding is a run of pieces. Each is its size, its bytes, and padding to a multiple of 8. */
typedef struct piece {
  const void *data;
  int64_t size;
} piece;

static piece take(const int64_t **rest) {
  piece next = {*rest + 1, **rest};
  *rest += 1 + (next.size + 7) / 8;
  return next;
}

static const void *unless_empty(piece one) {
  return one.size ? one.data : NULL;
}

static const char *take_text(const char **rest) {
  const char *text = *rest;
  *rest += strlen(text) + 1;
  return text;
}

static bool has_rows(column *values, int64_t table_size) {
  int64_t last = -1, rows = values->lengths ? 0 : values->count;
  for (int64_t i = 0; values->samples && i < values->count; last = values->samples[i++])
    if (values->samples[i] <= last) return false;
  for (int64_t i = 0; values->lengths && i < values->count; rows += values->lengths[i++])
    if (values->lengths[i] < 0) return false;
  values->rows = rows;
  return last < table_size && (values->samples || !values->count || values->count == table_size);
}

static shardeal_status decode_column(const column_table *table, const int64_t **rest,
                                     column *values, shardeal_error *error) {
  enum { PLACE, IS_FLAT, COUNT, LABEL_COUNT, NDIM, SHAPE };
  const int64_t *facts = take(rest).data;
  const char *texts = take(rest).data, *type = take_text(&texts);
  *values = (column){.place = (column_place)facts[PLACE],
                     .is_flat = facts[IS_FLAT],
                     .ndim = (int)facts[NDIM],
                     .row_elements = 1,
                     .count = facts[COUNT],
                     .label_count = facts[LABEL_COUNT]};
  values->name = take_text(&texts);
  values->detail = take_text(&texts);
  values->indexes = take_text(&texts);
  values->labels = values->label_count < 0 ? NULL : texts;
  piece samples = take(rest), lengths = take(rest), data = take(rest);
  values->samples = unless_empty(samples);
  values->lengths = unless_empty(lengths);
  values->values = data.data;
  if (values->ndim > SHARDEAL_MAX_ROW_AXES)
    return column_fail(table, 0, error, "field '%s' is past the limit of %d axes in a row",
                       values->name, SHARDEAL_MAX_ROW_AXES);
  for (int axis = 0; axis < values->ndim; axis++)
    values->row_elements *= values->shape[axis] = facts[SHAPE + axis];
  shardeal_status status = shardeal_type_parse(type, &values->type, error);
  int64_t row_bytes = values->row_elements * (int64_t)shardeal_type_size(values->type);
  if (status || ((!samples.size || samples.size == 8 * values->count) &&
                 has_rows(values, table->size) && data.size == values->rows * row_bytes))
    return status;
  return column_fail(table, 0, error,
                     "the reader's values of '%s' don't suit its %" PRId64 " samples", values->name,
                     table->size);
}

shardeal_status column_table_decode(column_table *table, const void *bytes, size_t size,
                                    import_buffer *room, shardeal_error *error) {
  enum { SIZE, WEIGHT, FIRST };
  const int64_t *rest = bytes, *end = rest + size / 8, *facts = take(&rest).data;
  *table = (column_table){.size = facts[SIZE], .weight = facts[WEIGHT], .first = facts[FIRST]};
  table->source = take(&rest).data;
  table->numbers = unless_empty(take(&rest));
  shardeal_status status = SHARDEAL_OK;
  for (room->size = 0; !status && rest < end; table->count++) {
    column *values = import_buffer_extend(room, 1, sizeof *values, &status, error);
    if (values) status = decode_column(table, &rest, values, error);
  }
  table->columns = room->data;
  return status;
}
