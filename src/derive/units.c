/* The fields of a view in other units. */
#include "base/hash.h"
#include "derive/derivation.h"

static bool is_asked(const shd_origin *origin) {
  for (int f = 0; origin->from && f < origin->view->field_count; f++)
    if (origin->from[f].factor != 0) return true;
  return false;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  (void)state, (void)error;
  const shd_origin *origin = &delivered->origin;
  for (int f = 0; f < origin->view->field_count; f++)
    delivered->rows_key =
        shd_hash_bytes(delivered->rows_key, &origin->from[f].factor, sizeof(double));
  return SHARDEAL_OK;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  (void)state;
  const shd_origin *origin = sample->origin;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < origin->view->field_count; f++) {
    const shardeal_field *field = &origin->view->fields[f];
    if (origin->from[f].factor == 0) continue;
    int64_t rows = shd_rows_on(sample, field->level);
    char *values =
        shd_arena_take(work->arena, rows, (size_t)shd_field_row_bytes(field), &status, error);
    if (!values) break;
    status = shardeal_scale(sample->values[f], values, field->type, rows * field->row_elements,
                            origin->from[f].factor, error);
    sample->values[f] = values;
  }
  return status;
}

const shd_derivation shd_derive_units = {.option = "in_units",
                                         .is_asked = is_asked,
                                         .changes_rows = true, /* converted positions do */
                                         .describe = describe,
                                         .derive = derive};
