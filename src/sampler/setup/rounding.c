/* Total energies are so large that float32 loses their last meV. A cast of all floats does that
 * without naming them, so it gets a note. */
#include "dataset/scan.h"
#include "sampler/setup/setup.h"

#include <math.h>

#define WHAT "to look at what a cast rounds"
#define TOLERANCE 1e-4

/* A larger view is judged by some samples from all over it, so that its run starts at once. */
enum { MOST_SAMPLES = 65536, PROBES = 64 };

typedef struct rounding {
  shd_member_scan scan;
  double factor, worst;
} rounding;

static shardeal_status round_values(void *context, shd_id first_id, const shardeal_samples *samples,
                                    shd_range members, shardeal_error *error) {
  (void)error;
  rounding *self = context;
  for (int64_t member = members.first, id; member < members.end; member++) {
    double value;
    shd_scan_ids(&self->scan, member, 1, &id);
    memcpy(&value, (const char *)samples->fields[0] + (size_t)(id - first_id) * sizeof value,
           sizeof value);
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
  int64_t size = view->view.size, count = size > MOST_SAMPLES ? PROBES : size;
  shd_view probes = shd_view_slice(&view->view, 0, count, size / count);
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < view->schema->field_count; f++) {
    if (!is_rounded_unasked(setup, f)) continue;
    const char *stored = shd_dataset_layout(view)->schema->fields[view->from[f].stored].name;
    shardeal_schema *wanted;
    status = shd_schema_choose(shd_dataset_source(view)->catalog, &stored, 1, &wanted, error);
    rounding found = {{setup->view, &probes, wanted, round_values, .context = &found},
                      .factor = view->from[f].factor != 0 ? view->from[f].factor : 1};
    status = shd_scan_all(&found.scan, status, error);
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
