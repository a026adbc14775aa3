/* A value for each sample: that of a field, or a reduction of its rows. */
#include "base/hash.h"
#include "choosing/measure.h"

#include <math.h>
#include <shardeal/columns.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

shardeal_status shardeal_dataset_column_field(const shardeal_dataset *dataset, const char *name,
                                              const shardeal_field **field, shardeal_error *error) {
  shd_input found;
  shardeal_status status = shd_input_find_or_role(dataset, name, &found, error);
  if (!status && found.values.field->level != SHARDEAL_PER_SAMPLE)
    status = shardeal_fail(error, BAD,
                           "field '%s' is on the level '%s', and a column has one row per sample; "
                           "reduce it, for example by max_norm",
                           name, found.values.schema->levels[found.values.field->level]);
  *field = status ? NULL : found.values.field;
  return status;
}

shardeal_status shardeal_dataset_column(shardeal_dataset *dataset, const char *field, void *values,
                                        size_t bytes, shardeal_error *error) {
  shd_input found = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to read a column", error);
  if (!status) status = shardeal_dataset_column_field(dataset, field, &found.values.field, error);
  if (!status) status = shd_input_find_or_role(dataset, field, &found, error);
  int64_t needed =
      status ? 0 : shd_multiply(dataset->view.size, shd_field_row_bytes(found.values.field));
  if (values && (uint64_t)needed > bytes)
    status = shardeal_fail(error, BAD, "field '%s' takes %" PRId64 " bytes, and there are %zu",
                           field, needed, bytes);
  status = shd_match(&shd_dataset_cluster(dataset)->job, status, "the field",
                     shd_hash_text(0, field), error);
  return shd_dataset_leave(dataset, shd_read_column(dataset, status, &found.values, values, error));
}

/* Each of these takes a sample's `rows` rows of `width` values. A NaN among them is the result. */

static double sum_of(const double *values, int64_t rows, int64_t width) {
  double sum = 0;
  for (int64_t i = 0; i < rows * width; i++) sum += values[i];
  return sum;
}

static double mean_of(const double *values, int64_t rows, int64_t width) {
  return rows * width > 0 ? sum_of(values, rows, width) / (double)(rows * width) : NAN;
}

static double extreme_of(const double *values, int64_t count, double sign) {
  double most = -INFINITY;
  bool is_unknown = count == 0;
  for (int64_t i = 0; i < count; i++) {
    most = sign * values[i] > most ? sign * values[i] : most;
    is_unknown |= isnan(values[i]) != 0;
  }
  return is_unknown ? NAN : sign * most;
}

static double min_of(const double *values, int64_t rows, int64_t width) {
  return extreme_of(values, rows * width, -1);
}

static double max_of(const double *values, int64_t rows, int64_t width) {
  return extreme_of(values, rows * width, 1);
}

static double max_norm_of(const double *values, int64_t rows, int64_t width) {
  double most = 0;
  bool is_unknown = rows == 0;
  for (int64_t row = 0; row < rows; row++, values += width) {
    double square = 0;
    for (int64_t k = 0; k < width; k++) square += values[k] * values[k];
    most = square > most ? square : most;
    is_unknown |= isnan(square) != 0;
  }
  return is_unknown ? NAN : sqrt(most);
}

static const struct reduction {
  const char *name;
  double (*of)(const double *values, int64_t rows, int64_t width);
} reductions[] = {{"count", NULL}, {"sum", sum_of},           {"mean", mean_of}, {"min", min_of},
                  {"max", max_of}, {"max_norm", max_norm_of}, {NULL, NULL}};

enum { VALUES, FLAG };

typedef struct reducer {
  const struct reduction *reduction;
  shd_input inputs[2];
  shd_buffer room;
} reducer;

static shardeal_status reduce_run(void *context, const shd_run *run, void *rows,
                                  shardeal_error *error) {
  reducer *self = context;
  const int64_t *counts = run->inputs[VALUES].rows;
  if (!self->reduction->of)
    return shardeal_convert(counts, SHARDEAL_INT64, rows, SHARDEAL_FLOAT64, run->count, error);
  shardeal_status status = SHARDEAL_OK;
  const double *values =
      shd_run_values_as(run->inputs, self->inputs, SHARDEAL_FLOAT64, &self->room, &status, error);
  const char *has = self->inputs[FLAG].values.field ? run->inputs[FLAG].values : NULL;
  int64_t width = self->inputs[VALUES].values.field->row_elements;
  for (int64_t i = 0; values && i < run->count; values += counts[i++] * width)
    ((double *)rows)[i] = has && !has[i] ? NAN : self->reduction->of(values, counts[i], width);
  return status;
}

static shardeal_status open_reducer(reducer *self, const shardeal_dataset *dataset,
                                    const char *field, const char *name, shardeal_error *error) {
  const struct reduction *found = reductions;
  while (found->name && !(name && strcmp(found->name, name) == 0)) found++;
  if (!found->name)
    return shardeal_fail(error, BAD,
                         "unknown reduction '%s'; they are count, sum, mean, min, max and max_norm",
                         name ? name : "");
  self->reduction = found;
  shardeal_status status = shd_input_find_or_role(dataset, field, self->inputs, error);
  self->inputs[FLAG].values = self->inputs[VALUES].has;
  if (status || self->inputs[VALUES].values.field->level != SHARDEAL_PER_SAMPLE) return status;
  return shardeal_fail(error, BAD,
                       "field '%s' has no level, so there are no rows to reduce by %s; take its "
                       "column as it is",
                       field, name);
}

shardeal_status shardeal_dataset_reduce(shardeal_dataset *dataset, const char *field,
                                        const char *reduction, double *values,
                                        shardeal_error *error) {
  reducer self = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to reduce a field", error);
  if (!status) status = open_reducer(&self, dataset, field, reduction, error);
  status = shd_match(&shd_dataset_cluster(dataset)->job, status, "the field or its reduction",
                     shd_hash_text(shd_hash_text(0, field), reduction), error);
  shd_measure measure = {self.inputs, 2, sizeof *values, reduce_run, &self};
  status = shd_measure_view(dataset, status, &measure, values, error);
  shd_buffer_free(&self.room);
  return shd_dataset_leave(dataset, status);
}
