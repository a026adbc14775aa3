#include "import/output.h"

#include <shardeal/meaning.h>
#include <stdlib.h>

static shardeal_status cast_schema(import_output *output, shardeal_error *error) {
  shardeal_status status = shardeal_schema_copy(output->uncast, &output->schema, error);
  if (!status) status = shardeal_schema_cast(output->schema, output->job->request->cast, error);
  return status == SHARDEAL_ERROR_ARGUMENT
             ? shardeal_fail(error, status, "--cast: %s", error->message)
             : status;
}

static shardeal_status open_edges(import_output *output, shardeal_error *error) {
  const import_job *job = output->job;
  shardeal_status status = shardeal_edge_maker_create(job->schema, job->request->cutoff,
                                                      job->ranks > 1, &output->edges, error);
  if (status) return shardeal_fail(error, status, "--cutoff: %s", error->message);
  output->uncast = shardeal_edge_maker_schema(output->edges);
  const char *note = shardeal_edge_maker_note(output->edges);
  if (note) import_note(job, "%s", note);
  int field;
  status = shardeal_schema_find_role(job->schema, SHARDEAL_POSITIONS, &field, error);
  const shardeal_field *pos = shardeal_schema_field(job->schema, field);
  if (pos && shardeal_field_scale(pos) != 1)
    import_note(job, "'%s' has the units '%s', so the cutoff is %g %s", pos->name, pos->units,
                job->cutoff, pos->units);
  return status;
}

static shardeal_status open_units(import_output *output, import_job *job, shardeal_error *error) {
  int count = shardeal_schema_field_count(job->schema), pos = -1;
  shardeal_status status = SHARDEAL_OK;
  output->factors = import_allocate(count, sizeof *output->factors, &status, error);
  if (!status)
    status = shardeal_schema_convert(job->schema, job->request->units, output->factors, error);
  if (!status && job->cutoff != job->request->cutoff) /* that of stored edges */
    status = shardeal_schema_find_role(job->schema, SHARDEAL_POSITIONS, &pos, error);
  if (status) return shardeal_fail(error, status, "--units: %s", error->message);
  if (pos >= 0) job->cutoff *= output->factors[pos];
  return import_chunk_create(&output->scaled, job->schema, error);
}

shardeal_status import_output_open(import_output *output, import_job *job, shardeal_error *error) {
  *output = (import_output){.job = job, .uncast = job->schema};
  shardeal_status status =
      shardeal_schema_declare(job->schema, job->request->roles, job->request->given_units, error);
  if (!status && job->request->units) status = open_units(output, job, error);
  if (!status && job->request->cutoff > 0) status = open_edges(output, error);
  if (!status) status = cast_schema(output, error);
  if (!status) status = import_chunk_create(&output->converted, output->schema, error);
  return status;
}

void import_output_close(import_output *output) {
  free(output->factors);
  import_chunk_free(&output->scaled);
  import_chunk_free(&output->converted);
  shardeal_edge_maker_destroy(output->edges);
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

static shardeal_status scale_fields(import_output *output, shardeal_samples *samples,
                                    shardeal_error *error) {
  import_chunk *scaled = &output->scaled;
  shardeal_status status = SHARDEAL_OK;
  import_chunk_clear(scaled);
  for (int f = 0; !status && f < scaled->field_count; f++) {
    const shardeal_field *field = shardeal_schema_field(scaled->schema, f);
    int64_t rows = import_rows_of(samples, field);
    scaled->field_views[f] = samples->fields[f];
    if (output->factors[f] == 1 || rows == 0) continue;
    void *values = import_chunk_extend(scaled, f, rows, &status, error);
    if (values)
      status = shardeal_scale(samples->fields[f], values, field->type, rows * field->row_elements,
                              output->factors[f], error);
    scaled->field_views[f] = values;
  }
  samples->fields = scaled->field_views;
  return status;
}

shardeal_status import_output_apply(import_output *output, shardeal_samples *samples,
                                    int64_t first_id, shardeal_error *error) {
  shardeal_status status = output->factors ? scale_fields(output, samples, error) : SHARDEAL_OK;
  if (status) return status;
  if (output->edges)
    status = shardeal_edge_maker_apply(output->edges, samples, first_id, samples, error);
  if (status) return status;
  int level_count = shardeal_schema_level_count(output->schema);
  int field_count = shardeal_schema_field_count(output->schema);
  import_chunk_clear(&output->converted);
  for (int f = 0; f < field_count; f++) output->converted.field_views[f] = samples->fields[f];
  samples->fields = output->converted.field_views;

  int64_t rows[SHARDEAL_MAX_LEVELS] = {0};
  for (int l = 0; l < level_count; l++) {
    for (int64_t i = 0; i < samples->count; i++) rows[l] += samples->rows[l][i];
    output->totals[l] += rows[l];
  }
  for (int f = 0; !status && f < field_count; f++) {
    int level = shardeal_schema_field(output->schema, f)->level;
    status = cast_field(output, f, level < 0 ? samples->count : rows[level], error);
  }
  return status;
}
