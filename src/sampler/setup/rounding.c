/* Total energies are so large that float32 loses their last meV. A cast of all floats does that
 * without naming them, so it gets a note. */
#include "dataset/tables.h"
#include "sampler/setup/setup.h"

#include <math.h>

#define WHAT "to look at what a cast rounds"
#define TOLERANCE 1e-4

typedef struct rounding {
  double factor, worst;
} rounding;

static shardeal_status round_values(void *context, shd_id first_id, const shardeal_samples *samples,
                                    shardeal_error *error) {
  (void)first_id;
  (void)error;
  rounding *self = context;
  for (int64_t i = 0; i < samples->count; i++) {
    double value;
    memcpy(&value, (const char *)samples->fields[0] + (size_t)i * sizeof value, sizeof value);
    value *= self->factor;
    double lost = fabs(value - (double)(float)value);
    if (isfinite(lost) && lost > self->worst) self->worst = lost;
  }
  return SHARDEAL_OK;
}

static bool is_rounded_unasked(const shd_setup *setup, int number) {
  const shardeal_field *field = &setup->view->schema->fields[number];
  const shd_delivered_field *delivered = &setup->delivered.fields[number];
  return field->type == SHARDEAL_FLOAT64 && field->level == SHARDEAL_PER_SAMPLE &&
         field->row_elements == 1 && !setup->view->from[number].offsets &&
         delivered->stored != SHD_NONE && !delivered->is_changed &&
         shd_list_find(&setup->settings->cast, "float32") >= 0 &&
         shd_list_find(&setup->settings->cast, field->name) < 0;
}

shardeal_status shd_setup_note_rounding(shd_setup *setup, shardeal_error *error) {
  const shardeal_dataset *view = setup->view;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < view->schema->field_count; f++) {
    if (!is_rounded_unasked(setup, f)) continue;
    const char *stored = shd_dataset_layout(view)->schema->fields[view->from[f].stored].name;
    shardeal_schema *wanted;
    rounding found = {view->from[f].factor != 0 ? view->from[f].factor : 1, 0};
    status = shd_schema_choose(shd_dataset_source(view)->catalog, &stored, 1, &wanted, error);
    status =
        shd_dataset_scan(setup->view, status, wanted, (shd_visitor){round_values, &found}, error);
    status =
        shd_reduce(&setup->cluster->job, status, WHAT, &found.worst, MPI_DOUBLE, 1, MPI_MAX, error);
    shardeal_schema_destroy(wanted);
    if (!status && found.worst > TOLERANCE)
      shd_note(shd_dataset_notes(view),
               "the cast to float32 rounds field '%s' by up to %.2g; if it is a total energy, take "
               "the atoms' own off first with the option references",
               view->schema->fields[f].name, found.worst);
  }
  return status;
}
