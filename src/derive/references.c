/* The option references: each atom's reference is taken off a sample's total, in float64. */
#include "base/roles.h"
#include "base/sum.h"
#include "derive/numbers.h"

#include <math.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* A table's numbers are pairs of an element and its reference, in rising order. */
typedef struct references {
  shd_field_tables tables;
  shd_field_table elements; /* just the field */
  const shardeal_schema *schema;
} references;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->references.count > 0;
}

static int compare_elements(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static shardeal_status check_table(const shd_field_table *item, shardeal_error *error) {
  if (item->level != SHARDEAL_PER_SAMPLE || item->row_elements != 1 ||
      !shardeal_type_is_float(item->type))
    return shardeal_fail(error, BAD, "it must have one float per sample");
  qsort(item->numbers, (size_t)item->count / 2, 2 * sizeof(double), compare_elements);
  for (const double *pair = item->numbers; pair < item->numbers + item->count; pair += 2)
    if (pair[0] != floor(pair[0]) || (pair > item->numbers && pair[0] == pair[-2]))
      return shardeal_fail(error, BAD, "the element %g is no whole number, or comes twice",
                           pair[0]);
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  references *self = state;
  const shd_settings *settings = delivered->origin.settings;
  int number;
  const shardeal_schema *schema = self->schema = delivered->schema;
  shardeal_status status =
      settings->references_by
          ? shd_schema_need_field(schema, settings->references_by, &number, error)
          : shd_schema_need_role(schema, SHARDEAL_ELEMENTS, &number, error);
  if (status)
    return shd_in_context(error, status, "the elements, which the option references-by names");
  const shardeal_field *field = &delivered->schema->fields[number];
  if (field->level == SHARDEAL_PER_SAMPLE || field->row_elements != 1 || field->index_count)
    return shardeal_fail(error, BAD, "the field '%s' must have one element per row of a level",
                         field->name);
  if (delivered->levels[field->level].most_rows)
    return shardeal_fail(error, BAD,
                         "the level of '%s' is cropped, and a total is that of all its rows",
                         field->name);
  self->elements = shd_field_table_of(delivered, number);
  status = shd_field_tables_copy(&self->tables, &settings->references, delivered, error);
  for (int i = 0; !status && i < self->tables.count; i++) {
    const shd_field_table *item = &self->tables.items[i];
    status = shd_in_context(error, check_table(item, error), "field '%s'",
                            delivered->schema->fields[item->field].name);
    shd_widen_until_cast(delivered, item->field, item->type);
  }
  return status;
}

/* A total that is missing stays so, whatever its sample's elements. */
static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const references *self = state;
  shardeal_status status = SHARDEAL_OK;
  int64_t atoms, one;
  const double *elements = shd_field_table_values(&self->elements, sample, SHARDEAL_FLOAT64,
                                                  work->arena, &atoms, &status, error);
  for (const shd_field_table *item = self->tables.items;
       item < self->tables.items + self->tables.count; item++) {
    double *total =
        shd_field_table_values(item, sample, SHARDEAL_FLOAT64, work->arena, &one, &status, error);
    if (!total) break;
    int flag = self->schema->fields[item->field].presence;
    bool is_missing = isnan(*total) || (flag >= 0 && !*sample->values[flag]);
    shd_wide_sum rest = {*total, 0};
    for (int64_t atom = 0; !is_missing && atom < atoms; atom++) {
      const double *pair = bsearch(&elements[atom], item->numbers, (size_t)item->count / 2,
                                   2 * sizeof(double), compare_elements);
      if (!pair)
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "there is no reference for the element %g of '%s'", elements[atom],
                             self->schema->fields[self->elements.field].name);
      shd_wide_add(&rest, -pair[1]);
    }
    *total = shd_wide_value(rest);
    sample->values[item->field] = (const char *)total;
  }
  return status;
}

const shd_derivation shd_derive_references = {.option = "references",
                                              .is_asked = is_asked,
                                              .state_size = sizeof(references),
                                              .describe = describe,
                                              .derive = derive,
                                              .free_state = shd_field_tables_free};
