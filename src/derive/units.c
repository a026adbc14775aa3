/* The fields of a view in other units. */
#include "base/hash.h"
#include "derive/derivation.h"

typedef struct units {
  const shd_origin *origin;
} units;

static bool is_asked(const shd_origin *origin) {
  for (int f = 0; origin->factors && f < origin->view->field_count; f++)
    if (origin->factors[f] != 0) return true;
  return false;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  (void)error;
  const shd_origin *origin = ((units *)state)->origin = &delivered->origin;
  delivered->rows_key = shd_hash_bytes(delivered->rows_key, origin->factors,
                                       (size_t)origin->view->field_count * sizeof(double));
  return SHARDEAL_OK;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const shd_origin *origin = ((const units *)state)->origin;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < origin->view->field_count; f++) {
    const shardeal_field *field = &origin->view->fields[f];
    if (origin->factors[f] == 0) continue;
    int64_t rows = shd_rows_on(sample, field->level);
    char *values =
        shd_arena_take(work->arena, rows, (size_t)shd_field_row_bytes(field), &status, error);
    if (!values) break;
    status = shardeal_scale(sample->values[f], values, field->type, rows * field->row_elements,
                            origin->factors[f], error);
    sample->values[f] = values;
  }
  return status;
}

const shd_derivation shd_derive_units = {.option = "in_units",
                                         .is_asked = is_asked,
                                         .changes_rows = true, /* converted positions do */
                                         .state_size = sizeof(units),
                                         .describe = describe,
                                         .derive = derive};
