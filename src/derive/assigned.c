/* Fields that were assigned to a view. Their values lie in tables by id, and in no record. */
#include "derive/derivation.h"

static bool is_asked(const shd_origin *origin) {
  for (int f = 0; origin->from && f < origin->view->field_count; f++)
    if (origin->from[f].assigned) return true;
  return false;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  (void)state, (void)work, (void)error;
  const shd_origin *origin = sample->origin;
  for (int f = 0; f < origin->view->field_count; f++)
    if (origin->from[f].assigned)
      sample->values[f] =
          origin->from[f].assigned + sample->id * shd_field_row_bytes(&origin->view->fields[f]);
  return SHARDEAL_OK;
}

const shd_derivation shd_derive_assigned = {.option = "assign",
                                            .is_asked = is_asked,
                                            .changes_rows = true, /* an assigned cell does */
                                            .derive = derive};
