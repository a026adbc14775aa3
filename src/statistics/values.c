/* An integer field's distinct values, and the references that are fitted for them. Each rank
 * numbers the values as they come; at the end the ranks' sums are put in the order of all values.
 */
#include "base/hash.h"
#include "base/roles.h"
#include "dataset/views.h"
#include "sampler/setup/setup.h"
#include "statistics/least_squares.h"
#include "statistics/pass.h"

#include <shardeal/statistics.h>

#define WHAT "to count a field's values"
#define BAD SHARDEAL_ERROR_ARGUMENT

enum { LABELS, TARGET };
enum { NUMBERS = SHARDEAL_MAX_REFERENCES + 1 }; /* 0 has its number, whether it occurs or not */

/* A row of X has how often a sample has each value, and y is its target. */
typedef struct equations {
  int64_t products[NUMBERS][NUMBERS]; /* X^T X */
  shd_wide_sum targets[NUMBERS];      /* X^T y */
  int64_t row[NUMBERS];               /* zeroed between samples */
} equations;

/* The equations of all ranks, as the cache keeps them, by the places of `values`. */
typedef struct fit_sums {
  int64_t count; /* NUMBERS if there are too many */
  int64_t values[NUMBERS], occurrences[NUMBERS], products[NUMBERS][NUMBERS];
  shd_wide_sum targets[NUMBERS];
} fit_sums;

typedef struct census {
  shardeal_options *options;
  shardeal_dataset *view;
  shd_input inputs[2];
  shd_remap own;
  shd_buffer occurrences; /* by own number */
  shd_buffer numbers;     /* of a run's values */
  equations *fit;         /* or NULL */
  fit_sums *sums;         /* likewise */
} census;

static shardeal_status check_count(const census *self, int64_t count, shardeal_error *error) {
  if (!self->fit || count <= SHARDEAL_MAX_REFERENCES) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "field '%s' has more than the %d distinct values that can get a reference",
                       self->inputs[LABELS].values.field->name, SHARDEAL_MAX_REFERENCES);
}

static void add_equation(equations *fit, const int64_t *numbers, int64_t count, double target) {
  int64_t present[NUMBERS], kinds = 0;
  for (int64_t i = 0; i < count; i++)
    if (fit->row[numbers[i]]++ == 0) present[kinds++] = numbers[i];
  for (int64_t a = 0; a < kinds; a++) {
    int64_t times = fit->row[present[a]];
    shd_wide_add_product(&fit->targets[present[a]], (double)times, target);
    for (int64_t b = 0; b < kinds; b++)
      fit->products[present[a]][present[b]] += times * fit->row[present[b]];
  }
  for (int64_t a = 0; a < kinds; a++) fit->row[present[a]] = 0;
}

static shardeal_status add_equations(census *self, const shd_run *run, shardeal_error *error) {
  const shardeal_field *field = self->inputs[TARGET].values.field;
  const int64_t *numbers = self->numbers.data;
  const char *next = run->inputs[TARGET].values;
  shardeal_status status = check_count(self, self->own.count - 1, error);
  for (int64_t i = 0; !status && i < run->count; i++) {
    int64_t count = run->inputs[LABELS].rows[i] * self->inputs[LABELS].values.field->row_elements;
    double target = NAN;
    if (run->inputs[TARGET].rows[i]) {
      status = shardeal_convert(next, field->type, &target, SHARDEAL_FLOAT64, 1, error);
      next += shardeal_type_size(field->type);
    }
    if (isinf(target))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "field '%s', sample %" PRId64 ": the value is %g", field->name,
                           run->ids[i], target);
    if (!isnan(target)) add_equation(self->fit, numbers, count, target);
    numbers += count;
  }
  return status;
}

static shardeal_status count_run(void *context, const shd_run *run, shardeal_error *error) {
  census *self = context;
  const shardeal_field *field = self->inputs[LABELS].values.field;
  int64_t count = run->inputs[LABELS].count, known = self->own.count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *numbers = shd_buffer_reserve(&self->numbers, count, sizeof *numbers, &status, error);
  if (!status)
    status = shardeal_convert(run->inputs[LABELS].values, field->type, numbers, SHARDEAL_INT64,
                              count, error);
  if (!status) status = shd_remap_add(&self->own, numbers, count, error);
  int64_t *occurrences =
      shd_buffer_grow(&self->occurrences, self->own.count, known, sizeof(int64_t), &status, error);
  if (status) return shd_in_context(error, status, "field '%s'", field->name);
  while (known < self->own.count) occurrences[known++] = 0;
  for (int64_t i = 0; i < count; i++)
    occurrences[numbers[i] = shd_remap_number(&self->own, numbers[i])]++;
  return self->fit ? add_equations(self, run, error) : SHARDEAL_OK;
}

/* This rank's number for a value, or SHD_NONE if it has not met it. */
static int64_t own_number(const census *self, int64_t value) {
  if (self->own.count == 0) return SHD_NONE;
  int64_t number = shd_remap_number(&self->own, value);
  return number || value == 0 ? number : SHD_NONE;
}

/* It is one allocation: the values, their occurrences and the references follow it. */
static shardeal_values *allocate_values(int64_t count, bool has_references, shardeal_status *status,
                                        shardeal_error *error) {
  shardeal_values *made =
      shd_allocate(1, sizeof *made + 3 * (size_t)count * sizeof(int64_t), status, error);
  if (!made) return NULL;
  int64_t *values = (int64_t *)(made + 1);
  *made = (shardeal_values){0, values, values + count,
                            has_references ? (double *)(void *)(values + 2 * count) : NULL};
  return made;
}

static shardeal_status list_values(const census *self, shd_team *job, shardeal_status status,
                                   shardeal_values **result, shardeal_error *error) {
  shd_remap all = {0};
  status = shd_unite_remaps(job, status, &self->own, &all, error);
  int64_t count = all.count;
  shardeal_values *made = *result = allocate_values(count, false, &status, error);
  int64_t *values = made ? (int64_t *)(made + 1) : NULL,
          *occurrences = made ? values + count : NULL;
  if (made) {
    memcpy(values, all.values.data, (size_t)count * sizeof *values);
    qsort(values, (size_t)count, sizeof *values, shd_compare_int64);
  }
  shd_remap_free(&all);
  for (int64_t i = 0; made && i < count; i++) {
    int64_t number = own_number(self, values[i]);
    if (number != SHD_NONE) occurrences[i] = ((const int64_t *)self->occurrences.data)[number];
  }
  status = shd_allreduce(job, status, WHAT, occurrences, count, MPI_SUM, error);
  for (int64_t i = 0; made && i < count; i++) {
    values[made->count] = values[i];
    occurrences[made->count] = occurrences[i];
    made->count += occurrences[i] > 0;
  }
  return status;
}

/* Leaves the census empty for the next piece. */
static shardeal_status unite_equations(void *context, shardeal_status status,
                                       shardeal_error *error) {
  census *self = context;
  shd_team *job = &shd_dataset_cluster(self->view)->job;
  fit_sums *sums = self->sums;
  shardeal_values *all;
  status = list_values(self, job, status, &all, error);
  if (!status && all) status = check_count(self, sums->count = all->count, error);
  for (int64_t a = 0; !status && all && a < sums->count; a++) {
    int64_t row = own_number(self, sums->values[a] = all->values[a]);
    sums->occurrences[a] = all->occurrences[a];
    if (row == SHD_NONE) continue;
    sums->targets[a] = self->fit->targets[row];
    for (int64_t b = 0, column; b < sums->count; b++)
      if ((column = own_number(self, all->values[b])) != SHD_NONE)
        sums->products[a][b] = self->fit->products[row][column];
  }
  free(all);
  shd_remap_free(&self->own);
  memset(self->fit, 0, sizeof *self->fit);
  status = shd_allreduce(job, status, WHAT, (int64_t *)sums->products, sums->count * NUMBERS,
                         MPI_SUM, error);
  return shd_merge_ranks(job, status, sums->targets, sums->count, sizeof *sums->targets,
                         shd_wide_merge, error);
}

static void merge_equations(void *context, void *into, const void *other) {
  (void)context;
  fit_sums *all = into;
  const fit_sums *more = other;
  int64_t places[NUMBERS];
  for (int64_t a = 0; all->count < NUMBERS && a < more->count; a++) {
    for (places[a] = 0; places[a] < all->count && all->values[places[a]] != more->values[a];)
      places[a]++;
    all->values[places[a]] = more->values[a];
    all->count += places[a] == all->count;
  }
  for (int64_t a = 0; all->count < NUMBERS && a < more->count; a++) {
    all->occurrences[places[a]] += more->occurrences[a];
    shd_wide_merge(&all->targets[places[a]], &more->targets[a]);
    for (int64_t b = 0; b < more->count; b++)
      all->products[places[a]][places[b]] += more->products[a][b];
  }
}

/* Nothing is known of a value that no sample with a target has. */
static shardeal_status solve(const census *self, shardeal_values **result, shardeal_error *error) {
  const fit_sums *sums = self->sums;
  shardeal_status status = check_count(self, sums->count, error);
  struct {
    int64_t value, place;
  } known[NUMBERS];
  int64_t count = 0;
  for (int64_t a = 0; a < sums->count; a++)
    if (sums->products[a][a] > 0) known[count].value = sums->values[a], known[count++].place = a;
  if (!status && count == 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_DATA, "no sample has both '%s' and '%s', so there is nothing to fit",
        self->inputs[TARGET].values.field->name, self->inputs[LABELS].values.field->name);
  qsort(known, (size_t)count, sizeof *known, shd_compare_int64);
  shardeal_values *made = *result = allocate_values(count, true, &status, error);
  if (!made) return status;
  int64_t *products = (int64_t *)self->fit->products;
  for (int64_t a = 0; a < count; a++) {
    ((int64_t *)made->values)[a] = known[a].value;
    ((int64_t *)made->occurrences)[a] = sums->occurrences[known[a].place];
    self->fit->targets[a] = sums->targets[known[a].place];
    for (int64_t b = 0; b < count; b++)
      products[a * count + b] = sums->products[known[a].place][known[b].place];
  }
  made->count = count;
  return shd_least_squares(count, products, self->fit->targets, (double *)made->references, error);
}

static shardeal_status fit(census *self, const shd_pass *pass, shardeal_values **result,
                           shardeal_error *error) {
  shd_sums sums = {"references", .data = self->sums, .bytes = sizeof *self->sums,
                   .unite = unite_equations, .merge = merge_equations};
  shardeal_status status = shd_pass_keep(self->view, SHARDEAL_OK, pass, &sums, error);
  if (!status) status = solve(self, result, error);
  return shd_agree(&shd_dataset_cluster(self->view)->job, status, WHAT, error);
}

shardeal_status shd_name_by_role(const shardeal_dataset *dataset, shardeal_field_role role,
                                 const char **name, shardeal_error *error) {
  if (*name && (shd_role_named(*name) != role ||
                !shd_dataset_find(dataset, *name, &(shd_whereabouts){0}, NULL)))
    return SHARDEAL_OK;
  shardeal_status status = shd_dataset_find_role(dataset, role, name, error);
  /* Frames of one size may hold their elements in one row, which fills no role. */
  if (!status && !*name && role == SHARDEAL_ELEMENTS && shd_field_named(dataset->schema, "z"))
    *name = "z";
  return status || *name ? status : shd_schema_need_role(dataset->schema, role, &(int){0}, error);
}

static shardeal_status open_census(census *self, const shardeal_dataset *dataset,
                                   const char *labels, const char *const *target,
                                   shardeal_error *error) {
  shardeal_status status =
      target ? shd_name_by_role(dataset, SHARDEAL_ELEMENTS, &labels, error) : SHARDEAL_OK;
  if (!status) status = shd_input_find(dataset, labels, &self->inputs[LABELS], error);
  if (!status && shardeal_type_is_float(self->inputs[LABELS].values.field->type))
    return shardeal_fail(error, BAD, "field '%s' holds %s, and only integers have distinct values",
                         labels, shardeal_type_name(self->inputs[LABELS].values.field->type));
  if (status || !target) return status;
  const char *name = *target;
  status = shd_name_by_role(dataset, SHARDEAL_ENERGY, &name, error);
  if (!status) status = shd_input_find_number(dataset, name, &self->inputs[TARGET], error);
  self->fit = shd_allocate(1, sizeof *self->fit, &status, error);
  self->sums = shd_allocate(1, sizeof *self->sums, &status, error);
  return status;
}

static void close_census(census *self) {
  shardeal_dataset_close(self->view);
  shardeal_options_destroy(self->options);
  shd_remap_free(&self->own);
  shd_buffer_free(&self->occurrences);
  shd_buffer_free(&self->numbers);
  free(self->fit);
  free(self->sums);
}

/* Without a target, nothing is fitted. */
static shardeal_status take_census(shardeal_dataset *dataset, const char *labels,
                                   const char *const *target, const shardeal_options *options,
                                   shardeal_values **result, shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  census self = {0};
  shardeal_status status = shd_dataset_enter(dataset, options, WHAT, error);
  if (!status) status = shd_options_copy(options, &self.options, error);
  const shd_settings *settings = status ? NULL : shd_settings_of(self.options);
  if (!status) status = shd_dataset_narrow(dataset, settings, &self.view, error);
  if (!status) status = open_census(&self, self.view, labels, target, error);
  status = shd_match(job, status, "the field",
                     shd_hash_text(shd_hash_text(0, labels), target ? *target : NULL), error);
  shd_pass pass = {self.inputs,
                   target ? 2 : 1,
                   count_run,
                   &self,
                   false,
                   settings,
                   target ? "fitting references" : "counting values"};
  *result = NULL;
  if (!status)
    status = target ? fit(&self, &pass, result, error)
                    : list_values(&self, job, shd_pass_make(self.view, status, &pass, error),
                                  result, error);
  if (status) {
    free(*result);
    *result = NULL;
  }
  close_census(&self);
  return shd_dataset_leave(dataset, status);
}

shardeal_status shardeal_dataset_values(shardeal_dataset *dataset, const char *field,
                                        const shardeal_options *options, shardeal_values **values,
                                        shardeal_error *error) {
  return take_census(dataset, field, NULL, options, values, error);
}

shardeal_status shardeal_dataset_fit_references(shardeal_dataset *dataset, const char *field,
                                                const char *by, const shardeal_options *options,
                                                shardeal_values **values, shardeal_error *error) {
  return take_census(dataset, by, &field, options, values, error);
}

void shardeal_values_destroy(shardeal_values *values) {
  free(values);
}
