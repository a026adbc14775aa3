#include "batch/spec.h"

#include <string.h>

shardeal_status shd_spec_create(shardeal_schema *schema, char *const *sources, int source_count,
                                shardeal_spec **spec, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *spec = shd_allocate(1, sizeof **spec, &status, error);
  if (!*spec) {
    shardeal_schema_destroy(schema);
    return status;
  }
  atomic_init(&(*spec)->references, 1);
  (*spec)->schema = schema;
  (*spec)->fields = shd_allocate(schema->field_count, sizeof(shd_field_form), &status, error);
  (*spec)->source_names =
      shd_duplicate_texts((const char *const *)sources, source_count, &status, error);
  (*spec)->source_count = source_count;
  return status;
}

const char *shardeal_spec_source_name(const shardeal_spec *spec, int number) {
  return number >= 0 && number < spec->source_count ? spec->source_names[number] : NULL;
}

bool shardeal_spec_is_capped(const shardeal_spec *spec, const char *level) {
  int number = shardeal_schema_find_level(spec->schema, level);
  return number >= 0 && spec->levels[number].is_capped;
}

shardeal_spec *shd_spec_retain(shardeal_spec *spec) {
  atomic_fetch_add(&spec->references, 1);
  return spec;
}

void shd_spec_release(shardeal_spec *spec) {
  if (!spec || atomic_fetch_sub(&spec->references, 1) > 1) return;
  shardeal_schema_destroy(spec->schema);
  free(spec->source_names);
  free(spec->fields);
  free(spec->arrays);
  free(spec->array_levels);
  free(spec);
}

/* Adds an array with the axes that run over a level's rows, and returns its number. */
static int add_array(shardeal_spec *spec, shardeal_role role, const char *name, shardeal_type type,
                     int level) {
  int64_t fixed = level == SHARDEAL_PER_SAMPLE ? spec->fixed_size : spec->levels[level].fixed_rows;
  shardeal_array *array = &spec->arrays[spec->array_count];
  *array = (shardeal_array){.name = name, .role = role, .type = type};
  if (shd_spec_is_padded(spec, level)) array->shape[array->ndim++] = SHARDEAL_OPEN_AXIS;
  array->row_axis = array->ndim;
  array->shape[array->ndim++] = fixed ? fixed + (role == SHARDEAL_ROLE_PTR) : SHARDEAL_OPEN_AXIS;
  spec->array_levels[spec->array_count] = level;
  return spec->array_count++;
}

static void add_field_arrays(shardeal_spec *spec, const shardeal_field *field,
                             shd_field_form *form) {
  form->values = add_array(spec, SHARDEAL_ROLE_FIELD, field->name, field->type, field->level);
  shardeal_array *array = &spec->arrays[form->values];
  for (int axis = 0; axis < field->ndim; axis++) array->shape[array->ndim++] = field->shape[axis];
  if (form->is_transposed) {
    array->shape[1] = array->shape[0];
    array->shape[0] = field->shape[0];
    array->row_axis = 1;
  }
  form->columns = -1;
  if (!form->column_count) return;
  form->columns =
      add_array(spec, SHARDEAL_ROLE_COLUMNS, field->name, SHARDEAL_INT64, SHARDEAL_PER_SAMPLE);
  spec->arrays[form->columns].shape[0] = form->column_count;
}

static void add_level_arrays(shardeal_spec *spec, int level) {
  shd_level_form *form = &spec->levels[level];
  const char *name = spec->schema->levels[level];
  form->ptr = add_array(spec, SHARDEAL_ROLE_PTR, name, SHARDEAL_INT64, SHARDEAL_PER_SAMPLE);
  form->counts = add_array(spec, SHARDEAL_ROLE_COUNTS, name, SHARDEAL_INT64, SHARDEAL_PER_SAMPLE);
  form->owner =
      form->has_owner ? add_array(spec, SHARDEAL_ROLE_OWNER, name, SHARDEAL_INT64, level) : -1;
  form->mask =
      form->has_mask ? add_array(spec, SHARDEAL_ROLE_MASK, name, SHARDEAL_UINT8, level) : -1;
  form->positions = form->has_positions
                        ? add_array(spec, SHARDEAL_ROLE_POSITIONS, name, SHARDEAL_INT64, level)
                        : -1;
}

shardeal_status shd_spec_finish(shardeal_spec *spec, shardeal_error *error) {
  const shardeal_schema *schema = spec->schema;
  int most = 2 + 2 * schema->field_count + 5 * schema->level_count;
  shardeal_status status = SHARDEAL_OK;
  spec->arrays = shd_allocate(most, sizeof *spec->arrays, &status, error);
  spec->array_levels = shd_allocate(most, sizeof *spec->array_levels, &status, error);
  if (status) return status;
  add_array(spec, SHARDEAL_ROLE_IDS, "ids", SHARDEAL_INT64, SHARDEAL_PER_SAMPLE);
  for (int f = 0; f < schema->field_count; f++)
    add_field_arrays(spec, &schema->fields[f], &spec->fields[f]);
  for (int l = 0; l < schema->level_count; l++) add_level_arrays(spec, l);
  spec->sample_mask = spec->has_sample_mask ? add_array(spec, SHARDEAL_ROLE_MASK, SHD_SAMPLE_LEVEL,
                                                        SHARDEAL_UINT8, SHARDEAL_PER_SAMPLE)
                                            : -1;
  return SHARDEAL_OK;
}

shardeal_status shd_spec_select(shardeal_spec *from, const char *const *fields, int count,
                                shardeal_spec **spec, shardeal_error *error) {
  *spec = !fields && !from->fixed_size ? shd_spec_retain(from) : NULL;
  if (*spec) return SHARDEAL_OK;
  shardeal_schema *schema;
  shardeal_status status =
      fields ? shardeal_schema_select(from->schema, fields, NULL, count, &schema, error)
             : shardeal_schema_copy(from->schema, &schema, error);
  if (!status)
    status = shd_spec_create(schema, from->source_names, from->source_count, spec, error);
  if (status) return status;
  (*spec)->has_sample_mask = from->has_sample_mask;
  for (int l = 0; l < schema->level_count; l++) {
    (*spec)->levels[l] = from->levels[shardeal_schema_find_level(from->schema, schema->levels[l])];
    if (from->fixed_size) (*spec)->levels[l].fixed_rows = 0;
  }
  for (int f = 0; f < schema->field_count; f++)
    (*spec)->fields[f] =
        from->fields[shardeal_schema_find_field(from->schema, schema->fields[f].name)];
  return shd_spec_finish(*spec, error);
}

double shd_spec_bytes(const shardeal_spec *spec, double size, const double *extents) {
  double total = 0;
  for (int a = 0; a < spec->array_count; a++) {
    const shardeal_array *array = &spec->arrays[a];
    int level = spec->array_levels[a];
    double bytes = (double)shardeal_type_size(array->type);
    for (int axis = 0; axis < array->ndim; axis++)
      bytes *= array->shape[axis] != SHARDEAL_OPEN_AXIS ? (double)array->shape[axis]
               : axis == array->row_axis && level != SHARDEAL_PER_SAMPLE ? extents[level]
                                                                         : size;
    total += bytes + SHD_ALIGNMENT;
  }
  return total;
}

int shardeal_spec_array_count(const shardeal_spec *spec) {
  return spec->array_count;
}

const shardeal_array *shardeal_spec_array(const shardeal_spec *spec, int number) {
  return number >= 0 && number < spec->array_count ? &spec->arrays[number] : NULL;
}

int shardeal_spec_find(const shardeal_spec *spec, shardeal_role role, const char *name) {
  for (int a = 0; name && a < spec->array_count; a++)
    if (spec->arrays[a].role == role && strcmp(spec->arrays[a].name, name + (*name == '/')) == 0)
      return a;
  return -1;
}

const shardeal_schema *shardeal_spec_schema(const shardeal_spec *spec) {
  return spec->schema;
}
