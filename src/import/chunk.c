#include "import/chunk.h"

#include <inttypes.h>
#include <stdlib.h>

shardeal_status import_chunk_create(import_chunk *chunk, const shardeal_schema *schema,
                                    shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int fields = shardeal_schema_field_count(schema);
  *chunk = (import_chunk){.schema = schema, .level_count = shardeal_schema_level_count(schema)};
  chunk->fields = import_allocate(fields, sizeof *chunk->fields, &status, error);
  chunk->field_views = (const void **)import_allocate(fields, sizeof(void *), &status, error);
  if (!status) chunk->field_count = fields;
  return status;
}

void import_chunk_free(import_chunk *chunk) {
  for (int l = 0; l < chunk->level_count; l++) import_buffer_free(&chunk->rows[l]);
  for (int f = 0; f < chunk->field_count; f++) import_buffer_free(&chunk->fields[f]);
  free(chunk->fields);
  free((void *)chunk->field_views);
  *chunk = (import_chunk){0};
}

void import_chunk_clear(import_chunk *chunk) {
  chunk->count = 0;
  chunk->continues = false;
  for (int l = 0; l < chunk->level_count; l++) chunk->rows[l].size = 0;
  for (int f = 0; f < chunk->field_count; f++) {
    chunk->fields[f].size = 0;
    chunk->field_views[f] = NULL;
  }
}

shardeal_status import_chunk_add_sample(import_chunk *chunk, const int64_t *rows,
                                        shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < chunk->level_count; l++)
    status = import_buffer_append(&chunk->rows[l], &rows[l], sizeof *rows, error);
  if (!status) chunk->count++;
  return status;
}

static size_t row_bytes(const shardeal_field *field) {
  return (size_t)field->row_elements * shardeal_type_size(field->type);
}

void *import_chunk_extend(import_chunk *chunk, int field, int64_t rows, shardeal_status *status,
                          shardeal_error *error) {
  size_t size = row_bytes(shardeal_schema_field(chunk->schema, field));
  return import_buffer_extend(&chunk->fields[field], rows, size, status, error);
}

shardeal_status import_chunk_samples(import_chunk *chunk, shardeal_samples *samples,
                                     shardeal_error *error) {
  int64_t totals[SHARDEAL_MAX_LEVELS] = {0};
  for (int l = 0; l < chunk->level_count; l++) {
    chunk->row_views[l] = chunk->rows[l].data;
    for (int64_t i = 0; i < chunk->count; i++) totals[l] += chunk->row_views[l][i];
  }
  for (int f = 0; f < chunk->field_count; f++) {
    if (chunk->field_views[f]) continue;
    const shardeal_field *field = shardeal_schema_field(chunk->schema, f);
    int64_t rows = field->level == SHARDEAL_PER_SAMPLE ? chunk->count : totals[field->level];
    if (chunk->fields[f].size != (size_t)rows * row_bytes(field))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "field '%s' doesn't have the %" PRId64 " rows of its level", field->name,
                           rows);
    chunk->field_views[f] = chunk->fields[f].data;
  }
  *samples = (shardeal_samples){chunk->count, chunk->row_views, chunk->field_views};
  return SHARDEAL_OK;
}
