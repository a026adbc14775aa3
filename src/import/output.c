#include "import/output.h"

#include "import/text/words.h"

#include <stdlib.h>
#include <string.h>

static shardeal_status fail_unknown_field(const shardeal_schema *schema, const char *name,
                                          shardeal_error *error) {
  text_listing known = {0};
  for (int f = 0; f < shardeal_schema_field_count(schema); f++)
    text_list(&known, "%s", shardeal_schema_field(schema, f)->name);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown field '%s'; the fields are: %s",
                       name, known.text);
}

/* FIELD=TYPE sets types[field], and a bare float type sets *floats. */
static shardeal_status parse_cast(const shardeal_schema *schema, char *cast, shardeal_type *types,
                                  shardeal_type *floats, shardeal_error *error) {
  char *equals = strrchr(cast, '=');
  if (!equals) {
    shardeal_status status = shardeal_type_parse(text_trim(cast), floats, error);
    if (status || shardeal_type_is_float(*floats)) return status;
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "only a float type stands alone; write FIELD=%s", cast);
  }
  *equals = '\0';
  int field = shardeal_schema_find_field(schema, text_trim(cast));
  return field < 0 ? fail_unknown_field(schema, cast, error)
                   : shardeal_type_parse(text_trim(equals + 1), &types[field], error);
}

static shardeal_status choose_types(const shardeal_schema *schema, const char *casts,
                                    shardeal_type *types, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_type floats = 0;
  char *copy = casts ? import_allocate(1, strlen(casts) + 1, &status, error) : NULL;
  char *rest = copy ? memcpy(copy, casts, strlen(casts) + 1) : NULL;
  while (rest && !status) status = parse_cast(schema, strsep(&rest, ","), types, &floats, error);
  free(copy);
  for (int f = 0; f < shardeal_schema_field_count(schema); f++) {
    shardeal_type own = shardeal_schema_field(schema, f)->type;
    if (!types[f]) types[f] = floats && shardeal_type_is_float(own) ? floats : own;
  }
  return status;
}

static shardeal_status add_retyped(shardeal_schema *schema, const shardeal_field *field,
                                   shardeal_type type, shardeal_error *error) {
  import_levels indexes = import_indexed_levels(schema, field);
  return shardeal_schema_add_field(schema, field->name, type,
                                   shardeal_schema_level(schema, field->level), field->ndim,
                                   field->shape, field->index_count ? indexes.text : NULL, error);
}

static shardeal_status cast_schema(import_output *output, shardeal_error *error) {
  const shardeal_schema *from = output->uncast;
  int fields = shardeal_schema_field_count(from);
  shardeal_status status = shardeal_schema_create(&output->schema, error);
  shardeal_type *types = import_allocate(fields, sizeof *types, &status, error);
  if (!types) return status;
  status = choose_types(from, output->job->request->cast, types, error);
  for (int l = 0; !status && l < shardeal_schema_level_count(from); l++)
    status = shardeal_schema_add_level(output->schema, shardeal_schema_level(from, l), error);
  for (int f = 0; !status && f < fields; f++)
    status = add_retyped(output->schema, shardeal_schema_field(from, f), types[f], error);
  free(types);
  return status == SHARDEAL_ERROR_ARGUMENT
             ? shardeal_fail(error, status, "--cast: %s", error->message)
             : status;
}

shardeal_status import_output_open(import_output *output, const import_job *job,
                                   shardeal_error *error) {
  *output = (import_output){.job = job};
  shardeal_status status = shardeal_schema_copy(job->schema, &output->uncast, error);
  if (!status && job->request->cutoff > 0)
    status = import_edges_open(&output->edges, job, output->uncast, error);
  if (!status) status = cast_schema(output, error);
  if (!status) status = import_chunk_create(&output->converted, output->schema, error);
  return status;
}

void import_output_close(import_output *output) {
  import_chunk_free(&output->converted);
  import_edges_close(&output->edges);
  shardeal_schema_destroy(output->uncast);
  shardeal_schema_destroy(output->schema);
}

static shardeal_status cast_field(import_output *output, int field, int64_t rows,
                                  shardeal_error *error) {
  const shardeal_field *from = shardeal_schema_field(output->uncast, field);
  shardeal_type type = shardeal_schema_field(output->schema, field)->type;
  if (type == from->type || rows == 0) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  const void **view = &output->converted.field_views[field];
  void *values = import_chunk_extend(&output->converted, field, rows, &status, error);
  if (!status)
    status = shardeal_convert(*view, from->type, values, type, rows * from->row_elements, error);
  *view = values;
  return status ? shardeal_fail(error, status, "--cast, field '%s': %s", from->name, error->message)
                : SHARDEAL_OK;
}

shardeal_status import_output_apply(import_output *output, shardeal_samples *samples,
                                    int64_t first_id, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const void **fields = output->converted.field_views;
  int level_count = shardeal_schema_level_count(output->job->schema);
  int field_count = shardeal_schema_field_count(output->job->schema);
  for (int l = 0; l < level_count; l++) output->rows[l] = samples->rows[l];
  for (int f = 0; f < field_count; f++) fields[f] = samples->fields[f];
  if (output->edges.search) {
    status = import_edges_find(&output->edges, samples, first_id, error);
    if (status) return status;
    output->rows[level_count++] = output->edges.counts.data;
    fields[field_count++] = output->edges.pairs.data;
    fields[field_count++] = output->edges.shifts.data;
  }
  *samples = (shardeal_samples){samples->count, output->rows, fields};

  int64_t rows[SHARDEAL_MAX_LEVELS] = {0};
  for (int l = 0; l < level_count; l++) {
    for (int64_t i = 0; i < samples->count; i++) rows[l] += samples->rows[l][i];
    output->totals[l] += rows[l];
  }
  import_chunk_clear(&output->converted);
  for (int f = 0; !status && f < field_count; f++) {
    int level = shardeal_schema_field(output->schema, f)->level;
    status = cast_field(output, f, level < 0 ? samples->count : rows[level], error);
  }
  return status;
}
