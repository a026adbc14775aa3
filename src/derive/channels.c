/* The option channels: some entries of one axis of a row, by number. */
#include "derive/numbers.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

/* A row, seen as [before, length, run]. */
typedef struct row_cut {
  int64_t before, length, run_bytes;
} row_cut;

typedef struct channels {
  shd_field_tables tables;
  row_cut *cuts; /* by table */
} channels;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->channels.count > 0;
}

static bool is_window(const shd_origin *origin, int field) {
  return origin->reach.count > 0 && field < origin->view->field_count &&
         origin->from[field].offsets;
}

/* The user's axes start after the `skipped` first, since a window's offsets don't count. */
static shardeal_status narrow(const shd_field_table *item, int skipped, shardeal_field *field,
                              row_cut *cut, shardeal_error *error) {
  int64_t axis = item->axis;
  if (axis >= field->ndim - skipped)
    return shardeal_fail(error, BAD, "a row has %d axes, so there is no axis %" PRId64,
                         field->ndim - skipped, axis);
  axis += skipped;
  *cut = (row_cut){1, field->shape[axis], (int64_t)shardeal_type_size(field->type)};
  for (const double *at = item->numbers; at < item->numbers + item->count; at++)
    if (*at < 0 || *at >= (double)cut->length)
      return shardeal_fail(error, BAD,
                           "there is no channel %.15g: axis %" PRId64 " of a row has %" PRId64
                           ", counted from 0",
                           *at, axis - skipped, cut->length);
  for (int a = 0; a < axis; a++) cut->before *= field->shape[a];
  for (int64_t a = axis + 1; a < field->ndim; a++) cut->run_bytes *= field->shape[a];
  field->row_elements = field->row_elements / cut->length * item->count;
  field->shape[axis] = item->count;
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  channels *self = state;
  const shd_tables *asked = &delivered->origin.settings->channels;
  shardeal_status status = shd_field_tables_copy(&self->tables, asked, delivered, error);
  self->cuts = shd_allocate(asked->count, sizeof *self->cuts, &status, error);
  for (int i = 0; !status && i < asked->count; i++) {
    const shd_field_table *item = &self->tables.items[i];
    shardeal_field *field = &delivered->schema->fields[item->field];
    status = narrow(item, is_window(&delivered->origin, item->field), field, &self->cuts[i], error);
    shd_in_context(error, status, "field '%s'", field->name);
  }
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const channels *self = state;
  shardeal_status status = SHARDEAL_OK;
  for (int t = 0; t < self->tables.count; t++) {
    const shd_field_table *item = &self->tables.items[t];
    row_cut cut = self->cuts[t];
    int64_t lines = cut.before * shd_rows_on(sample, item->level);
    const char *from = shd_field_table_source(item, sample, work->arena, &status, error);
    char *to =
        shd_arena_take(work->arena, lines * item->count, (size_t)cut.run_bytes, &status, error);
    if (!to) break;
    sample->values[item->field] = to;
    for (int64_t line = 0; line < lines; line++, from += cut.length * cut.run_bytes)
      for (int64_t c = 0; c < item->count; c++, to += cut.run_bytes)
        memcpy(to, from + (int64_t)item->numbers[c] * cut.run_bytes, (size_t)cut.run_bytes);
  }
  return status;
}

static void free_state(void *state) {
  shd_field_tables_free(state);
  free(((channels *)state)->cuts);
}

const shd_derivation shd_derive_channels = {.option = "channels",
                                            .is_asked = is_asked,
                                            .takes_late_fields = true,
                                            .state_size = sizeof(channels),
                                            .describe = describe,
                                            .derive = derive,
                                            .free_state = free_state};
