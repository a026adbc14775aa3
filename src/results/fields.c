#include "results/fields.h"

#include "base/categories.h"
#include "base/roles.h"
#include "base/units.h"
#include "batch/batch.h"
#include "cluster/team.h"

#include <stdio.h>

#define ID_FIELD "id"
#define SHARING "to compare the fields of the results"

/* Such as "[32,3]". */
typedef struct shape_text {
  char text[SHARDEAL_MAX_AXES * 21 + 3];
} shape_text;

static shape_text format_shape(int ndim, const int64_t *shape) {
  shape_text made = {"["};
  size_t used = 1;
  for (int axis = 0; axis < ndim; axis++)
    used += (size_t)snprintf(made.text + used, sizeof made.text - used, "%s%" PRId64,
                             axis ? "," : "", shape[axis]);
  made.text[used] = ']';
  return made;
}

static shardeal_status check_array(const shardeal_batch *batch, const shardeal_result *field,
                                   shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  if (!field->name) return shardeal_fail(error, bad, "a result needs a name");
  if (strcmp(field->name, ID_FIELD) == 0)
    return shardeal_fail(error, bad, "result 'id': the file keeps that name for the samples' ids");
  if (field->ndim < 0 || field->ndim > SHARDEAL_MAX_AXES)
    return shardeal_fail(error, bad, "result '%s' has %d axes; the most is %d", field->name,
                         field->ndim, SHARDEAL_MAX_AXES);
  bool is_empty = false;
  for (int axis = 0; axis < field->ndim; axis++) is_empty |= field->shape[axis] == 0;
  if (!is_empty && batch->size == 0)
    return shardeal_fail(error, bad, "result '%s' has the shape %s, but the batch is empty",
                         field->name, format_shape(field->ndim, field->shape).text);
  if (!is_empty && !field->values)
    return shardeal_fail(error, bad, "result '%s' has no values", field->name);
  return SHARDEAL_OK;
}

static shardeal_status refuse_length(const shardeal_batch *batch, const shardeal_result *field,
                                     int level, shardeal_error *error) {
  char has[SHARDEAL_MAX_NAME + 128];
  if (level == SHARDEAL_PER_SAMPLE)
    snprintf(has, sizeof has, "%" PRId64 " samples; a result with other rows needs its level",
             batch->size);
  else if (shd_spec_is_padded(batch->spec, level))
    snprintf(has, sizeof has, "[%" PRId64 ",%" PRId64 "] rows on the padded level '%s'",
             batch->size, batch->extents[level], field->level);
  else
    snprintf(has, sizeof has, "%" PRId64 " rows on level '%s'", batch->extents[level],
             field->level);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "result '%s' has the shape %s, but the batch has %s", field->name,
                       format_shape(field->ndim, field->shape).text, has);
}

/* A result means what the batch's field of its name does, or else of its role. */
static void take_meaning(shardeal_field *result, const shardeal_schema *given) {
  int holder;
  shd_role_holders(given, result->role, &holder);
  const shardeal_field *like = shd_field_named(given, result->name);
  if (!like) like = shardeal_schema_field(given, holder);
  if (!like || like->row_elements != result->row_elements) return;
  memcpy(result->units, like->units, sizeof like->units);
  if (!result->role && like->role && shd_role_fits(like->role, result)) {
    result->role = like->role;
    result->is_spare = like->is_spare;
    result->is_negated = like->is_negated;
  }
  if (shardeal_type_is_float(result->type)) return;
  shd_categories_retain(like);
  result->categories = like->categories;
  result->category_count = like->category_count;
}

static shardeal_status add_field(shardeal_schema *schema, const shardeal_batch *batch,
                                 const shardeal_result *field, shardeal_error *error) {
  int level = SHARDEAL_PER_SAMPLE, axes = 0;
  if (field->level && strcmp(field->level, SHD_SAMPLE_LEVEL) != 0) {
    shardeal_status status =
        shd_schema_need_level(batch->spec->schema, field->level, &level, error);
    if (status) return shd_in_context(error, SHARDEAL_ERROR_ARGUMENT, "result '%s'", field->name);
  }
  int64_t leading[2], bare[2], samples = batch->size;
  bool is_padded = level != SHARDEAL_PER_SAMPLE && shd_spec_is_padded(batch->spec, level);
  if (level == SHARDEAL_PER_SAMPLE || is_padded) leading[axes++] = batch->size;
  if (level != SHARDEAL_PER_SAMPLE) leading[axes++] = batch->extents[level];
  /* The adapters leave out the padding of static shapes. */
  while (samples > 0 && shardeal_batch_ids(batch)[samples - 1] < 0) samples--;
  memcpy(bare, leading, (size_t)axes * sizeof *bare);
  bare[0] = is_padded ? samples : shd_batch_start(batch, level, samples);
  size_t bytes = (size_t)axes * sizeof *leading;
  if (field->ndim < axes ||
      (memcmp(field->shape, leading, bytes) != 0 && memcmp(field->shape, bare, bytes) != 0))
    return refuse_length(batch, field, level, error);
  shardeal_status status = shardeal_schema_add_field(
      schema, field->name, field->type, level == SHARDEAL_PER_SAMPLE ? NULL : field->level,
      field->ndim - axes, field->shape + axes, NULL, error);
  if (!status) take_meaning(&schema->fields[schema->field_count - 1], batch->spec->schema);
  return status;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const shardeal_result *)a)->name, ((const shardeal_result *)b)->name);
}

static shardeal_status begin_schema(shardeal_schema **schema, shardeal_error *error) {
  shardeal_status status = shardeal_schema_create(schema, error);
  if (status) return status;
  return shardeal_schema_add_field(*schema, ID_FIELD, SHARDEAL_INT64, NULL, 0, NULL, NULL, error);
}

shardeal_status shd_results_describe(const shardeal_batch *batch, const shardeal_result *fields,
                                     int count, shardeal_result *ordered, shardeal_schema **schema,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  ordered[0] = (shardeal_result){.values = shardeal_batch_ids(batch)};
  for (int f = 0; !status && f < count; f++) {
    ordered[1 + f] = fields[f];
    status = check_array(batch, &fields[f], error);
  }
  if (status || batch->size == 0) return status;
  qsort(ordered + 1, (size_t)count, sizeof *ordered, compare_names);
  status = begin_schema(schema, error);
  for (int f = 1; !status && f <= count; f++)
    status = add_field(*schema, batch, &ordered[f], error);
  if (!status) shd_units_settle(*schema, batch->spec->schema);
  return status;
}

/* Such as "float32 [3] per node". */
typedef struct form_text {
  char text[sizeof(shape_text) + SHARDEAL_MAX_NAME + 16];
} form_text;

static form_text format_form(const shardeal_schema *schema, const char *name) {
  form_text made = {"absent"};
  const shardeal_field *field =
      shardeal_schema_field(schema, shardeal_schema_find_field(schema, name));
  if (!field) return made;
  const char *level = shardeal_schema_level(schema, field->level);
  snprintf(made.text, sizeof made.text, "%s%s%s per %s", shardeal_type_name(field->type),
           field->ndim ? " " : "", field->ndim ? format_shape(field->ndim, field->shape).text : "",
           level ? level : SHD_SAMPLE_LEVEL);
  return made;
}

shardeal_status shd_results_compare(const shardeal_schema *schema, const shardeal_schema *known,
                                    const char *where, shardeal_error *error) {
  if (shd_schema_hash(schema) == shd_schema_hash(known)) return SHARDEAL_OK;
  for (int f = 0; f < schema->field_count + known->field_count; f++) {
    const char *name = f < schema->field_count ? schema->fields[f].name
                                               : known->fields[f - schema->field_count].name;
    form_text now = format_form(schema, name), then = format_form(known, name);
    if (strcmp(now.text, then.text) != 0)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "result '%s' is %s, but was %s %s", name,
                           now.text, then.text, where);
  }
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the results' names were spelled otherwise %s", where);
}

shardeal_status shd_results_share_schema(shd_team *team, shardeal_status status,
                                         shardeal_schema **schema, shardeal_error *error) {
  int64_t root = *schema ? team->rank : team->size;
  status = shd_allreduce(team, status, SHARING, &root, 1, MPI_MIN, error);
  if (status) return status;
  if (root == team->size) return shd_agree(team, begin_schema(schema, error), SHARING, error);
  shardeal_schema *shared = NULL;
  status = shd_broadcast_schema(team, status, SHARING, *schema, (int)root, &shared, error);
  char where[32];
  snprintf(where, sizeof where, "on rank %" PRId64, root);
  if (!status && shared && *schema && shd_results_compare(*schema, shared, where, error))
    status = SHARDEAL_ERROR_MISMATCH;
  shardeal_schema_destroy(*schema);
  *schema = shared;
  return shd_agree(team, status, SHARING, error);
}
