/* The option normalize: (value - mean) / deviation, in float64. */
#include "derive/numbers.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

/* A table's numbers are its means, and then as many deviations. */
typedef struct normalize {
  shd_field_tables tables;
  int64_t *runs; /* by table: how many neighbouring values share a mean */
} normalize;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->normalize.count > 0;
}

/* The means run along the axes of a row that come before its last `item->axis`. */
static shardeal_status fit_to_row(const shd_field_table *item, const shardeal_field *field,
                                  int64_t *run, shardeal_error *error) {
  int64_t axis = field->ndim, covered = 1, means = item->count / 2;
  for (*run = 1; axis > 0 && axis > field->ndim - item->axis;) *run *= field->shape[--axis];
  while (axis > 0 && covered < means) covered *= field->shape[--axis];
  if (covered != means)
    return shardeal_fail(
        error, BAD, "%" PRId64 " means don't fit the axes of a row, which has %" PRId64 " values",
        means, field->row_elements);
  for (int64_t i = means; i < item->count; i++)
    if (!(item->numbers[i] > 0))
      return shardeal_fail(error, BAD, "deviation %" PRId64 " is %g; it must be above 0", i - means,
                           item->numbers[i]);
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  normalize *self = state;
  const shd_tables *asked = &delivered->origin.settings->normalize;
  shardeal_status status = shd_field_tables_copy(&self->tables, asked, delivered, error);
  self->runs = shd_allocate(asked->count, sizeof *self->runs, &status, error);
  for (int i = 0; !status && i < asked->count; i++) {
    const shd_field_table *item = &self->tables.items[i];
    const shardeal_field *field = &delivered->schema->fields[item->field];
    status = shd_in_context(error, fit_to_row(item, field, &self->runs[i], error), "field '%s'",
                            field->name);
    shd_widen_until_cast(delivered, item->field,
                         shardeal_type_is_float(item->type) ? item->type : SHARDEAL_FLOAT32);
  }
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const normalize *self = state;
  shardeal_status status = SHARDEAL_OK;
  for (int t = 0; t < self->tables.count; t++) {
    const shd_field_table *item = &self->tables.items[t];
    int64_t count, means = item->count / 2, run = self->runs[t];
    double *values =
        shd_field_table_values(item, sample, SHARDEAL_FLOAT64, work->arena, &count, &status, error);
    if (!values) break;
    sample->values[item->field] = (const char *)values;
    for (double *end = values + count; values < end;)
      for (int64_t m = 0; m < means; m++, values += run) {
        double mean = item->numbers[m], deviation = item->numbers[means + m];
        for (int64_t i = 0; i < run; i++) values[i] = (values[i] - mean) / deviation;
      }
  }
  return status;
}

static void free_state(void *state) {
  shd_field_tables_free(state);
  free(((normalize *)state)->runs);
}

const shd_derivation shd_derive_normalize = {.option = "normalize",
                                             .is_asked = is_asked,
                                             .takes_late_fields = true,
                                             .state_size = sizeof(normalize),
                                             .describe = describe,
                                             .derive = derive,
                                             .free_state = free_state};
