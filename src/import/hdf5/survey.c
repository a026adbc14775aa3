#include "import/hdf5/survey.h"

#include "import/hdf5/meanings.h"
#include "import/hdf5/rows.h"

#include <inttypes.h>
#include <shardeal/meaning.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STRETCH 1024 /* samples */
#define RAGGED_STRETCH 64

/* A field, as the first group that has any rows stores it. */
typedef struct model {
  h5in_shape row;
  h5in_meaning meaning;
  const char *file;
} model;

/* What any group has shown of a field, as bits. It travels as words. */
typedef struct traits {
  int64_t types; /* that some group stores it in */
  int64_t caveats;
} traits;

typedef struct findings {
  h5in_inputs *inputs;
  import_job *job;
  model *models;  /* by field */
  traits *traits; /* by field */
} findings;

static h5in_shape row_of(const h5in_array *array) {
  const h5in_shape *shape = &array->source.shape;
  h5in_shape row = {.type = shape->type};
  for (int axis = array->row_axis; axis < shape->ndim; axis++)
    row.length[row.ndim++] = shape->length[axis];
  return row;
}

/* Every rank looks at the first groups, until it has seen a row of each field. */
static shardeal_status find_rows(findings *found, shardeal_error *error) {
  h5in_inputs *inputs = found->inputs;
  int missing = inputs->mapping.field_count;
  for (int64_t g = 0; missing > 0 && g < inputs->groups.count; g++) {
    shardeal_status status = h5in_inputs_visit(inputs, g, error);
    if (status) return status;
    for (int f = 0; f < inputs->mapping.field_count; f++) {
      const h5in_array *array = &inputs->group.arrays[f];
      if (found->traits[f].types || (g > 0 && h5in_array_is_empty(array))) continue;
      found->models[f].row = row_of(array);
      found->models[f].file = inputs->files.items[inputs->file_number];
      status = h5in_meaning_read(&array->source, array->row_axis, &found->models[f].meaning, error);
      if (status) return h5in_inputs_blame(inputs, status, error);
      if (h5in_array_is_empty(array)) continue;
      found->traits[f].types = 1 << array->source.shape.type;
      missing--;
    }
  }
  return SHARDEAL_OK;
}

typedef struct shape_text {
  char text[24 * H5IN_MAX_AXES];
} shape_text;

static shape_text format_shape(const h5in_shape *row) {
  shape_text shown = {""};
  for (int axis = 0, used = 0; axis < row->ndim; axis++)
    used += snprintf(shown.text + used, sizeof shown.text - (size_t)used, "%s%" PRId64,
                     axis ? ", " : "", row->length[axis]);
  return shown;
}

static shardeal_status check_row(findings *found, int field, shardeal_error *error) {
  const h5in_array *array = &found->inputs->group.arrays[field];
  if (h5in_array_is_empty(array)) return SHARDEAL_OK;
  h5in_shape row = row_of(array), *first = &found->models[field].row;
  found->traits[field].types |= 1 << row.type;
  if (row.ndim == first->ndim && memcmp(row.length, first->length, sizeof row.length) == 0) {
    h5in_meaning own;
    shardeal_status status = h5in_meaning_read(&array->source, array->row_axis, &own, error);
    return status ? status
                  : h5in_meaning_compare(array->source.path, &own, &found->models[field].meaning,
                                         found->models[field].file, error);
  }
  return shardeal_fail(
      error, SHARDEAL_ERROR_DATA,
      "a row of '%s' has the shape [%s] here, but [%s] in an earlier group. An axis whose length "
      "varies must be named in --field NAME=PATH:AXES, and only one after 'sample' can be",
      array->source.path, format_shape(&row).text, format_shape(first).text);
}

/* Bytes of a stretch of samples as they are read, padding included. */
static shardeal_status weigh(h5in_group *group, int64_t first, int64_t count, double *bytes,
                             shardeal_error *error) {
  const h5in_mapping *mapping = group->mapping;
  double level_rows[SHARDEAL_MAX_LEVELS];
  *bytes = (double)count * mapping->level_count * sizeof(int64_t);
  for (int l = 0; l < mapping->level_count; l++) {
    level_rows[l] = (double)count * (double)group->cutters[l].slots;
    *bytes += level_rows[l] * 2 * sizeof(int64_t);
    if (mapping->levels[l].cuts[H5IN_MASK]) continue;
    shardeal_status status = h5in_rows_find(group, l, first, count, error);
    if (status) return status;
    for (int64_t i = 0; i < count; i++) level_rows[l] += (double)group->cutters[l].counts[i];
  }
  for (int f = 0; f < mapping->field_count; f++) {
    const h5in_array *array = &group->arrays[f];
    const h5in_shape *shape = &array->source.shape;
    bool varies = array->form == H5IN_FLAT || shape->ragged_axis >= 0;
    double elements =
        varies
            ? level_rows[mapping->fields[f].level] * (double)h5in_elements(shape, array->row_axis)
            : (double)count * (double)h5in_elements(shape, array->form == H5IN_STACKED);
    *bytes += elements * (double)shardeal_type_size(shape->type);
  }
  return SHARDEAL_OK;
}

static shardeal_status measure(findings *found, h5in_size *size, shardeal_error *error) {
  h5in_group *group = &found->inputs->group;
  shardeal_status status = SHARDEAL_OK;
  int64_t stretch = STRETCH;
  for (int f = 0; !status && f < group->mapping->field_count; f++) {
    status = check_row(found, f, error);
    found->traits[f].caveats |= group->arrays[f].source.caveats;
    if (group->arrays[f].source.shape.ragged_axis >= 0)
      stretch = RAGGED_STRETCH; /* these are read */
  }
  for (int l = 0; !status && group->samples == 0 && l < group->mapping->level_count; l++)
    if (group->cutters[l].flat_rows > 0)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "the level '%s' has rows, but there are no samples",
                             group->mapping->levels[l].name);
  *size = (h5in_size){group->samples, 1};
  for (int64_t first = 0; !status && first < group->samples; first += stretch) {
    int64_t count = group->samples - first < stretch ? group->samples - first : stretch;
    double bytes;
    status = weigh(group, first, count, &bytes, error);
    double mean = bytes / (double)count < 1e15 ? bytes / (double)count : 1e15;
    if (mean > (double)size->sample_bytes) size->sample_bytes = (int64_t)mean;
  }
  return h5in_inputs_blame(found->inputs, status, error);
}

/* A run of groups for each rank, so that the lowest rank that fails has the first bad group. */
static shardeal_status measure_share(findings *found, h5in_size *sizes, shardeal_error *error) {
  const import_job *job = found->job;
  int64_t groups = found->inputs->groups.count;
  int64_t first = groups * job->rank / job->ranks, end = groups * (job->rank + 1) / job->ranks;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t g = first; !status && g < end; g++) {
    status = h5in_inputs_visit(found->inputs, g, error);
    if (!status) status = measure(found, &sizes[g], error);
    import_progress(job, "survey", (double)(g + 1 - first) / (double)(end - first));
  }
  h5in_group_close(&found->inputs->group); /* its counts have been added up to their end */
  return status;
}

/* Groups may store a field in different types, as when one value happens to be whole. */
static shardeal_type common_type(const findings *found, int field) {
  shardeal_type common = found->models[field].row.type;
  int64_t types = found->traits[field].types;
  if ((types & (types - 1)) == 0) return common;
  bool has_float = types >> SHARDEAL_FLOAT16, has_other = types % (1 << SHARDEAL_FLOAT16);
  common = !has_float                               ? SHARDEAL_INT64
           : has_other || types >> SHARDEAL_FLOAT64 ? SHARDEAL_FLOAT64
                                                    : SHARDEAL_FLOAT32;
  import_note(found->job, "'%s' is stored in several types, and becomes %s",
              found->inputs->mapping.fields[field].path, shardeal_type_name(common));
  return common;
}

static shardeal_status fill_schema(const findings *found, shardeal_error *error) {
  const h5in_mapping *mapping = &found->inputs->mapping;
  shardeal_schema *schema = found->job->schema;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < mapping->field_count; f++) {
    const h5in_field *field = &mapping->fields[f];
    for (int k = 0; shardeal_foreign_caveat(k); k++)
      if (found->traits[f].caveats >> k & 1)
        import_note(found->job, "'%s': %s", field->path, shardeal_foreign_caveat(k));
    status = shardeal_schema_add_field(
        schema, field->name, common_type(found, f), shardeal_schema_level(schema, field->level),
        found->models[f].row.ndim, found->models[f].row.length, field->indexes, error);
    const h5in_meaning *meaning = &found->models[f].meaning;
    if (!status)
      status = shardeal_schema_set_units(schema, field->name, meaning->attributes.units, error);
    if (!status) status = shardeal_schema_set_grid(schema, field->name, meaning->grid, error);
    if (!status) status = h5in_meaning_keep_numbers(found->job, f, meaning, error);
  }
  return status;
}

shardeal_status h5in_survey(shardeal_status status, h5in_inputs *inputs, import_job *job,
                            h5in_size **sizes, shardeal_error *error) {
  int fields = inputs->mapping.field_count;
  findings found = {.inputs = inputs, .job = job};
  found.models = import_allocate(fields, sizeof *found.models, &status, error);
  found.traits = import_allocate(fields, sizeof *found.traits, &status, error);
  *sizes = import_allocate(inputs->groups.count, sizeof **sizes, &status, error);
  shardeal_foreign_lock();
  if (!status) status = find_rows(&found, error);
  if (!status) status = measure_share(&found, *sizes, error);
  shardeal_foreign_unlock();
  status = import_agree(job, status, error);
  if (!status) status = import_check_same(job, inputs->groups.count, error);
  status = import_reduce(job, status, (int64_t *)found.traits,
                         fields * (int64_t)(sizeof(traits) / sizeof(int64_t)), SHARDEAL_OR, error);
  status =
      import_reduce(job, status, (int64_t *)*sizes, 2 * inputs->groups.count, SHARDEAL_SUM, error);
  if (!status) status = fill_schema(&found, error);
  free(found.models);
  free(found.traits);
  return status;
}
