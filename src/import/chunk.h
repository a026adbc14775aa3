/* A run of samples under construction. Its memory is reused from chunk to chunk. */
#pragma once

#include "import/buffer.h"

#include <shardeal/schema.h>

typedef struct import_chunk {
  const shardeal_schema *schema;
  int level_count, field_count;
  int64_t count;
  bool continues; /* these are not all of its samples */
  import_buffer rows[SHARDEAL_MAX_LEVELS];
  import_buffer *fields;
  const int64_t *row_views[SHARDEAL_MAX_LEVELS];
  const void **field_views; /* set one to lend a field's values in place of its buffer */
} import_chunk;

/* The schema must outlive the chunk, unchanged. A zeroed chunk may be freed. */
shardeal_status import_chunk_create(import_chunk *chunk, const shardeal_schema *schema,
                                    shardeal_error *error);
void import_chunk_free(import_chunk *chunk);
void import_chunk_clear(import_chunk *chunk);

/* Adds a sample with rows[level] rows on each level. Its values may come before or after. */
shardeal_status import_chunk_add_sample(import_chunk *chunk, const int64_t *rows,
                                        shardeal_error *error);

/* Adds zeroed rows to a field and returns the first, which is valid until that field grows again.
 * It treats `status` as import_allocate does. */
void *import_chunk_extend(import_chunk *chunk, int field, int64_t rows, shardeal_status *status,
                          shardeal_error *error);

/* A view of the chunk, until it changes. Fails if a field's rows are not those of its level. */
shardeal_status import_chunk_samples(import_chunk *chunk, shardeal_samples *samples,
                                     shardeal_error *error);

/* The rows that some samples have of a field. */
static inline int64_t import_rows_of(const shardeal_samples *samples, const shardeal_field *field) {
  int64_t rows = 0;
  for (int64_t i = 0; i < samples->count; i++)
    rows += field->level == SHARDEAL_PER_SAMPLE ? 1 : samples->rows[field->level][i];
  return rows;
}
