#include "base/record.h"

#include "base/arithmetic.h"

shardeal_status shd_layout_init(shd_layout *layout, const shardeal_schema *schema,
                                shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *layout = (shd_layout){.schema = schema,
                         .level_count = schema->level_count,
                         .header_bytes = schema->level_count * (int64_t)sizeof(uint32_t)};
  layout->fields = shd_allocate(schema->field_count, sizeof *layout->fields, &status, error);
  for (int f = 0; !status && f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    shd_held_field *held = &layout->fields[f];
    held->type =
        field->index_count && shardeal_type_size(field->type) >= 4 ? SHARDEAL_INT32 : field->type;
    held->row_bytes = field->row_elements * (int64_t)shardeal_type_size(held->type);
    held->before = layout->row_bytes[shd_tier(field->level)];
    layout->row_bytes[shd_tier(field->level)] += held->row_bytes;
  }
  return status;
}

void shd_layout_free(shd_layout *layout) {
  free(layout->fields);
  layout->fields = NULL;
}

int64_t shd_layout_bytes(const shd_layout *layout, int64_t samples, const int64_t *rows) {
  int64_t bytes = shd_multiply(samples, layout->header_bytes + layout->row_bytes[0]);
  for (int l = 0; l < layout->level_count; l++)
    bytes = shd_add(bytes, shd_multiply(rows[l], layout->row_bytes[shd_tier(l)]));
  return bytes;
}

int64_t shd_packed_bytes(const shd_layout *layout, const shardeal_samples *samples,
                         const bool *chosen) {
  int64_t count = chosen ? 0 : samples->count, rows[SHARDEAL_MAX_LEVELS];
  for (int64_t i = 0; chosen && i < samples->count; i++) count += chosen[i];
  for (int l = 0; l < layout->level_count; l++) {
    rows[l] = chosen ? 0 : shd_samples_rows(samples, l);
    for (int64_t i = 0; chosen && i < samples->count; i++)
      rows[l] += chosen[i] * samples->rows[l][i];
  }
  return shd_layout_bytes(layout, count, rows);
}

const char *shd_record_field(const shd_layout *layout, const char *record, int field,
                             int64_t *rows) {
  const char *values = record + layout->header_bytes;
  *rows = 1;
  for (int l = 0; l <= layout->schema->fields[field].level; l++) {
    values += *rows * layout->row_bytes[shd_tier(l - 1)];
    *rows = shd_record_rows(record, l);
  }
  return values + *rows * layout->fields[field].before;
}

#define TRANSPOSE(stored, held)                                                                    \
  for (int64_t column = 0; column < columns; column++)                                             \
    for (shd_row row = 0; row < rows; row++, to += sizeof(held)) {                                 \
      stored value;                                                                                \
      memcpy(&value, from + (size_t)(row * columns + column) * sizeof value, sizeof value);        \
      held narrow = (held)value;                                                                   \
      memcpy(to, &narrow, sizeof narrow);                                                          \
    }

static void pack_index(const char *restrict from, size_t size, int64_t rows, int64_t columns,
                       char *restrict to) {
  switch (size) {
  case 1: TRANSPOSE(uint8_t, uint8_t) break;
  case 2: TRANSPOSE(uint16_t, uint16_t) break;
  case 4: TRANSPOSE(uint32_t, uint32_t) break;
  default: TRANSPOSE(uint64_t, uint32_t) break;
  }
}

int64_t shd_pack_records(const shd_layout *layout, const shardeal_samples *samples,
                         const bool *chosen, char *records, int64_t start, int64_t *starts) {
  const shardeal_schema *schema = layout->schema;
  int64_t rows[SHD_TIERS] = {1}, rows_before[SHD_TIERS] = {0}, parts[SHD_TIERS];
  for (int64_t i = 0; i < samples->count; i++) {
    if (chosen && !chosen[i]) {
      for (int tier = 0; tier <= layout->level_count; tier++)
        rows_before[tier] += shd_sample_rows(samples, tier - 1, i);
      if (!starts) start += layout->row_bytes[0];
      continue;
    }
    if (starts) starts[i] = start;
    for (int l = 0; l < layout->level_count; l++) {
      uint32_t count = (uint32_t)(rows[shd_tier(l)] = samples->rows[l][i]);
      memcpy(records + start, &count, sizeof count);
      start += (int64_t)sizeof count;
    }
    for (int tier = 0; tier <= layout->level_count; tier++) {
      parts[tier] = start;
      start += rows[tier] * layout->row_bytes[tier];
    }
    for (int f = 0; f < schema->field_count; f++) {
      const shardeal_field *field = &schema->fields[f];
      const shd_held_field *held = &layout->fields[f];
      int tier = shd_tier(field->level);
      if (rows[tier] == 0 || held->row_bytes == 0) continue;
      const char *values = samples->fields[f];
      char *to = records + parts[tier] + rows[tier] * held->before;
      if (field->index_count)
        pack_index(values + rows_before[tier] * shd_field_row_bytes(field),
                   shardeal_type_size(field->type), rows[tier], field->row_elements, to);
      else
        memcpy(to, values + rows_before[tier] * held->row_bytes,
               (size_t)(rows[tier] * held->row_bytes));
    }
    for (int tier = 0; tier <= layout->level_count; tier++) rows_before[tier] += rows[tier];
  }
  return start;
}

void shd_unpack_field(const shd_layout *layout, const char *record, int number, char *to) {
  const shardeal_field *field = &layout->schema->fields[number];
  const shd_held_field *held = &layout->fields[number];
  int64_t rows, columns = field->row_elements;
  const char *from = shd_record_field(layout, record, number, &rows);
  size_t size = shardeal_type_size(field->type), held_size = shardeal_type_size(held->type);
  if (!field->index_count) memcpy(to, from, (size_t)(rows * held->row_bytes));
  for (int64_t i = 0; field->index_count && i < rows * columns; i++)
    if (shardeal_convert(from + (size_t)(i % columns * rows + i / columns) * held_size, held->type,
                         to + (size_t)i * size, field->type, 1, NULL))
      memset(to + (size_t)i * size, 0xFF, size); /* "none" in an unsigned type */
}
