/* The fields of a view with windows: a row for each offset, out of the records around the anchor.
 */
#include "base/simd.h"
#include "derive/derivation.h"

typedef struct windows {
  const shd_delivered *delivered;
  bool writes_late;
} windows;

/* Where each offset's rows lie. */
typedef struct pieces {
  int64_t rows;
  const char *values[];
} pieces;

static bool is_asked(const shd_origin *origin) {
  return origin->reach.count > 0;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  (void)error;
  ((windows *)state)->delivered = delivered;
  return SHARDEAL_OK;
}

static void may_write_late(void *state, shd_delivered *delivered) {
  ((windows *)state)->writes_late = true;
  for (int f = 0; f < delivered->origin.view->field_count; f++)
    if (delivered->origin.from[f].offsets) delivered->fields[f].writer = delivered->count - 1;
}

static void write_field(const void *state, int field, const void *memo, const shd_destination *to) {
  const shd_origin *origin = &((const windows *)state)->delivered->origin;
  const pieces *from = memo;
  int64_t count = origin->from[field].offsets->count;
  size_t bytes = (size_t)(shd_field_row_bytes(&origin->view->fields[field]) / count);
  char *next = to->data;
  bool is_large = bytes >= SHD_MIB / 4 && to->is_in_batch;
  for (int64_t row = 0; row < from->rows; row++)
    for (int64_t k = 0; k < count; k++, next += bytes)
      (is_large ? shd_copy_past_cache : memcpy)(next, from->values[k] + (size_t)row * bytes, bytes);
}

static shardeal_status find_pieces(const shd_sample *sample, int f, pieces *found,
                                   shardeal_error *error) {
  const shd_origin *origin = sample->origin;
  const shardeal_field *field = &origin->view->fields[f];
  const shd_offsets *offsets = origin->from[f].offsets;
  found->rows = shd_rows_on(sample, field->level);
  for (int64_t k = 0, rows = 1; k < offsets->count; k++) {
    int64_t offset = offsets->values[k];
    found->values[k] =
        origin->from[f].assigned
            ? origin->from[f].assigned +
                  (sample->id + offset) * (shd_field_row_bytes(field) / offsets->count)
            : shd_record_field(origin->layout,
                               sample->records[shd_place_in_reach(origin->reach, offset)],
                               origin->from[f].stored, &rows);
    if (rows != found->rows)
      return shardeal_fail(
          error, SHARDEAL_ERROR_DATA,
          "it has %" PRId64 " rows on level '%s', and sample %" PRId64
          " in its window '%s' has %" PRId64 "; name a field that tells the series apart with `by`",
          found->rows, origin->view->levels[field->level], sample->id + offset, field->name, rows);
  }
  return SHARDEAL_OK;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const windows *self = state;
  const shd_origin *origin = &self->delivered->origin;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < origin->view->field_count; f++) {
    if (!origin->from[f].offsets) continue;
    pieces *found = shd_arena_take(work->arena, 1 + origin->from[f].offsets->count, sizeof(char *),
                                   &status, error);
    if (!found) break;
    status = find_pieces(sample, f, found, error);
    sample->values[f] = (const char *)found;
    if (status || self->writes_late) continue;
    char *values =
        shd_arena_take(work->arena, found->rows,
                       (size_t)shd_field_row_bytes(&origin->view->fields[f]), &status, error);
    if (values) write_field(state, f, found, &(shd_destination){.data = values});
    sample->values[f] = values;
  }
  return status;
}

const shd_derivation shd_derive_windows = {.option = "windows",
                                           .is_asked = is_asked,
                                           .state_size = sizeof(windows),
                                           .describe = describe,
                                           .derive = derive,
                                           .may_write_late = may_write_late,
                                           .write = write_field};
