#include "import/hdf5/meanings.h"

#include <math.h>
#include <string.h>

static const shardeal_meaning plain = {.scale_factor = 1, .fill_value = NAN, .missing_value = NAN};

shardeal_status h5in_meaning_read(const h5in_source *source, int row_axis, h5in_meaning *meaning,
                                  shardeal_error *error) {
  *meaning = (h5in_meaning){plain, ""};
  if (source->is_attribute) return SHARDEAL_OK;
  shardeal_meaning stored;
  shardeal_status status = shardeal_foreign_meaning(source->handle, &stored, error);
  if (status) return status;
  if (!source->decoding.stored) meaning->attributes = stored;
  memcpy(meaning->attributes.units, stored.units, sizeof stored.units);
  uint32_t leading = ((1u << row_axis) - 1) << source->first_axis;
  return shardeal_foreign_grid(source->handle, leading, meaning->grid, error);
}

static bool differ(double a, double b) {
  return a != b && !(isnan(a) && isnan(b));
}

shardeal_status h5in_meaning_compare(const char *path, const h5in_meaning *own,
                                     const h5in_meaning *first, const char *first_file,
                                     shardeal_error *error) {
  const shardeal_meaning *a = &own->attributes, *b = &first->attributes;
  size_t hash = strcspn(own->grid, " ");
  if (strcmp(a->units, b->units) != 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'%s' has the units '%s' here, but '%s' in %s; pack those that differ "
                         "apart, and convert them with --units",
                         path, a->units, b->units, first_file);
  if (*own->grid && *first->grid && strncmp(own->grid, first->grid, hash) != 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_DATA,
        "the rows of '%s' lie on another grid here than in %s, by%s; give them the "
        "same, or leave it out",
        path, first_file, own->grid + hash);
  if (differ(a->scale_factor, b->scale_factor) || differ(a->add_offset, b->add_offset) ||
      differ(a->fill_value, b->fill_value) || differ(a->missing_value, b->missing_value))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'%s' has another scale_factor, add_offset or missing value here than in "
                         "%s, so one field would mix them; without --decode=off they are applied",
                         path, first_file);
  return SHARDEAL_OK;
}

/* A double holds the larger integers only roughly. */
static bool is_exact(double value, shardeal_type type) {
  return shardeal_type_is_float(type) || fabs(value) < 0x1p53;
}

shardeal_status h5in_meaning_keep_numbers(import_job *job, int field, const h5in_meaning *meaning,
                                          shardeal_error *error) {
  const shardeal_meaning *own = &meaning->attributes;
  const import_number numbers[] = {{field, "scale_factor", own->scale_factor, false},
                                   {field, "add_offset", own->add_offset, false},
                                   {field, "_FillValue", own->fill_value, true},
                                   {field, "missing_value", own->missing_value, true}};
  const double usual[] = {plain.scale_factor, plain.add_offset, NAN, NAN};
  shardeal_type type = shardeal_schema_field(job->schema, field)->type;
  shardeal_status status = SHARDEAL_OK;
  for (size_t i = 0; !status && i < sizeof numbers / sizeof *numbers; i++)
    if (differ(numbers[i].value, usual[i]) &&
        (!numbers[i].is_element || is_exact(numbers[i].value, type)))
      status = import_buffer_append(&job->numbers, &numbers[i], sizeof *numbers, error);
  return status;
}
