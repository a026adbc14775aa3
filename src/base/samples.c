#include "base/samples.h"

#include "base/arithmetic.h"
#include "base/hash.h"

#include <string.h>

int64_t shd_samples_rows(const shardeal_samples *samples, int level) {
  if (level == SHARDEAL_PER_SAMPLE || samples->count == 0) return samples->count;
  return shd_sum(samples->rows[level], samples->count);
}

/* No word waits for the one before it, which makes this several times as fast as shd_hash_bytes. */
static uint64_t hash_values(uint64_t hash, const char *values, size_t bytes) {
  uint64_t sum = 0, word;
  for (; bytes >= sizeof word; bytes -= sizeof word, values += sizeof word) {
    memcpy(&word, values, sizeof word);
    sum += shd_mix(word + bytes * UINT64_C(0x9E3779B97F4A7C15));
  }
  for (word = 0; bytes > 0;) word = word << 8 | (unsigned char)values[--bytes];
  return shd_mix(hash + sum + shd_mix(word));
}

uint64_t shd_samples_checksum(const shardeal_schema *schema, const shardeal_samples *samples) {
  uint64_t sum = 0;
  int64_t starts[1 + SHARDEAL_MAX_LEVELS] = {0}; /* the sample's first rows, by level from -1 */
  for (int64_t i = 0; i < samples->count; i++) {
    uint64_t hash = 1;
    for (int f = 0; f < schema->field_count; f++) {
      const shardeal_field *field = &schema->fields[f];
      int64_t row_bytes = shd_field_row_bytes(field);
      size_t bytes = (size_t)(shd_sample_rows(samples, field->level, i) * row_bytes);
      if (bytes == 0) continue;
      const char *values = samples->fields[f];
      hash = hash_values(hash, values + starts[1 + field->level] * row_bytes, bytes);
    }
    starts[0]++;
    for (int l = 0; l < schema->level_count; l++) {
      starts[1 + l] += samples->rows[l][i];
      hash = shd_hash(hash, (uint64_t)samples->rows[l][i]);
    }
    sum += hash;
  }
  return sum;
}

static shardeal_status check_rows(const char *level, const int64_t *rows, int64_t count,
                                  shd_id first_id, shardeal_error *error) {
  if (!rows)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "level '%s' has no row counts", level);
  for (int64_t i = 0; i < count; i++)
    if (rows[i] < 0 || rows[i] > SHARDEAL_MAX_ROWS)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "sample %" PRId64 " has %" PRId64
                           " rows on level '%s'; the range is 0 to %d",
                           first_id + i, rows[i], level, SHARDEAL_MAX_ROWS);
  return SHARDEAL_OK;
}

#define FIND_STRAY(stored, lowest)                                                                 \
  for (int64_t i = 0; i < count; i++) {                                                            \
    stored value;                                                                                  \
    memcpy(&value, values + (size_t)(i * stride) * sizeof value, sizeof value);                    \
    *stray = (int64_t)value;                                                                       \
    if (*stray < (lowest) || *stray >= rows) return true;                                          \
  }

/* Looks at every `stride`-th value for one that is neither -1 nor a number below `rows`. */
static bool find_stray(const char *values, shardeal_type type, int64_t count, int64_t stride,
                       int64_t rows, int64_t *restrict stray) {
  switch (type) {
  case SHARDEAL_INT8: FIND_STRAY(int8_t, -1) break;
  case SHARDEAL_INT16: FIND_STRAY(int16_t, -1) break;
  case SHARDEAL_INT32: FIND_STRAY(int32_t, -1) break;
  case SHARDEAL_INT64: FIND_STRAY(int64_t, -1) break;
  case SHARDEAL_UINT8: FIND_STRAY(uint8_t, 0) break;
  case SHARDEAL_UINT16: FIND_STRAY(uint16_t, 0) break;
  case SHARDEAL_UINT32: FIND_STRAY(uint32_t, 0) break;
  default: FIND_STRAY(uint64_t, 0) break;
  }
  return false;
}

static shardeal_status check_index(const shardeal_schema *schema, const shardeal_field *field,
                                   const char *values, const shardeal_samples *samples,
                                   shd_id first_id, shardeal_error *error) {
  int64_t size = (int64_t)shardeal_type_size(field->type);
  for (int64_t i = 0; i < samples->count; i++) {
    int64_t elements = shd_sample_rows(samples, field->level, i) * field->row_elements;
    for (int column = 0; elements > 0 && column < field->index_count; column++) {
      int64_t stray, rows = samples->rows[field->indexes[column]][i];
      if (!find_stray(values + column * size, field->type, elements / field->index_count,
                      field->index_count, rows, &stray))
        continue;
      bool negative = stray < 0 && field->type != SHARDEAL_UINT64;
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "field '%s', sample %" PRId64 ": the index %s%" PRIu64
                           " is out of range: the sample has %" PRId64 " rows on level '%s'",
                           field->name, first_id + i, negative ? "-" : "",
                           negative ? -(uint64_t)stray : (uint64_t)stray, rows,
                           schema->levels[field->indexes[column]]);
    }
    values += elements * size;
  }
  return SHARDEAL_OK;
}

shardeal_status shd_samples_check(const shardeal_schema *schema, const shardeal_samples *samples,
                                  shd_id first_id, shardeal_error *error) {
  if (!samples || samples->count < 0)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the samples need a count of 0 or more");
  if (samples->count == 0) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < schema->level_count; l++)
    status = check_rows(schema->levels[l], samples->rows ? samples->rows[l] : NULL, samples->count,
                        first_id, error);
  for (int f = 0; !status && f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    const void *values = samples->fields ? samples->fields[f] : NULL;
    if (!values && field->row_elements > 0 && shd_samples_rows(samples, field->level) > 0)
      status =
          shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "field '%s' has no values", field->name);
    else if (values && field->index_count)
      status = check_index(schema, field, values, samples, first_id, error);
  }
  return status;
}

int64_t shd_stored_bytes(const shardeal_schema *schema, int64_t count, const int64_t *rows) {
  int64_t bytes = shd_multiply(count, schema->level_count * (int64_t)sizeof(int64_t));
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    int64_t field_rows = field->level == SHARDEAL_PER_SAMPLE ? count : rows[field->level];
    bytes = shd_add(bytes, shd_multiply(field_rows, shd_field_row_bytes(field)));
  }
  return bytes;
}

int64_t shd_weighed_bytes(const shardeal_schema *schema, int64_t count, const int64_t *rows) {
  int64_t bytes = shd_multiply(count, schema->level_count * (int64_t)sizeof(int64_t));
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    shd_standing own = schema->standings[f];
    int64_t size = (int64_t)shardeal_type_size(own.weighed_type ? own.weighed_type : field->type);
    int64_t field_rows = field->level == SHARDEAL_PER_SAMPLE ? count : rows[field->level];
    if (!own.came_along)
      bytes = shd_add(bytes, shd_multiply(field_rows, field->row_elements * size));
  }
  return bytes;
}
