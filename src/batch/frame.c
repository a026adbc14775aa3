/* The frame of a batch: all in it that doesn't come from the samples' values. */
#include "batch/batch.h"

static shardeal_status check_index_range(const shardeal_batch *batch, const shardeal_field *field,
                                         shardeal_error *error) {
  for (int i = 0; field->type == SHARDEAL_INT32 && i < field->index_count; i++) {
    int level = field->indexes[i];
    if (batch->extents[level] > INT32_MAX)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "field '%s': int32 can't index the batch's %" PRId64
                           " rows on level '%s'",
                           field->name, batch->extents[level], batch->spec->schema->levels[level]);
  }
  return SHARDEAL_OK;
}

shardeal_status shd_frame_batch(shardeal_batch *batch, shardeal_error *error) {
  const shardeal_spec *spec = batch->spec;
  const int64_t *ids = shd_batch_words(batch, 0), size = batch->size;
  const uint8_t *is_real = spec->has_sample_mask ? batch->arrays[spec->sample_mask].data : NULL;
  batch->rows[0] = size;
  batch->filler = 0;
  for (int64_t i = 0; is_real && i < size; i++) {
    batch->rows[0] -= !is_real[i];
    batch->filler += !is_real[i] && ids[i] >= 0;
  }
  for (int l = 0; l < spec->schema->level_count; l++) {
    const int64_t *counts = shd_batch_words(batch, spec->levels[l].counts);
    int64_t *ptr = shd_batch_words(batch, spec->levels[l].ptr), rows = ptr[0] = 0;
    for (int64_t i = 0; i < size; i++) ptr[i + 1] = rows += counts[i];
    for (int64_t i = 0; is_real && i < size; i++) rows -= is_real[i] ? 0 : counts[i];
    batch->rows[shd_tier(l)] = rows - 2 * spec->levels[l].markers * batch->rows[0];
  }
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < spec->schema->field_count; f++)
    status = check_index_range(batch, &spec->schema->fields[f], error);
  return status;
}

bool shd_spec_has_gaps(const shardeal_spec *spec) {
  bool has_gaps = spec->fixed_size > 0;
  for (int l = 0; l < spec->schema->level_count; l++)
    has_gaps |=
        spec->levels[l].has_mask || spec->levels[l].has_positions || spec->levels[l].markers > 0;
  return has_gaps;
}

static void repeat(char *to, int64_t count, int64_t stride, size_t size, const shd_value *value) {
  static const shd_value zero;
  if (stride == 1 && memcmp(value, &zero, size) == 0)
    memset(to, 0, (size_t)count * size);
  else
    for (int64_t i = 0; i < count; i++) memcpy(to + (size_t)(i * stride) * size, value, size);
}

static void fill_column(shardeal_batch *batch, int field, int64_t column, int64_t first,
                        int64_t rows, const shd_value *value) {
  const shardeal_array *array = &batch->arrays[batch->spec->fields[field].values];
  shd_strides strides = shd_batch_strides(batch, field);
  size_t size = shardeal_type_size(array->type);
  repeat((char *)array->data + (size_t)(first * strides.row + column * strides.column) * size, rows,
         strides.row, size, value);
}

static void fill_rows(shardeal_batch *batch, int field, int64_t first, int64_t rows,
                      const shd_value *value) {
  const shd_field_form *form = &batch->spec->fields[field];
  const shardeal_array *array = &batch->arrays[form->values];
  int64_t columns = batch->spec->schema->fields[field].row_elements;
  size_t size = shardeal_type_size(array->type);
  if (!form->is_transposed)
    repeat((char *)array->data + (size_t)(first * columns) * size, rows * columns, 1, size, value);
  for (int64_t column = 0; form->is_transposed && column < columns; column++)
    fill_column(batch, field, column, first, rows, value);
}

/* The indices of a padding sample point at its first row, as jraph's do, or at none. */
static void fill_padding_index(shardeal_batch *batch, int field, int64_t place) {
  const shardeal_field *index = &batch->spec->schema->fields[field];
  for (int64_t column = 0; column < index->row_elements; column++) {
    int level = shd_field_target(index, column);
    int64_t wide = shd_batch_count(batch, level, place) ? shd_batch_start(batch, level, place) : -1;
    int32_t narrow = (int32_t)wide;
    shd_value value;
    memcpy(&value, index->type == SHARDEAL_INT64 ? (void *)&wide : (void *)&narrow,
           shardeal_type_size(index->type));
    fill_column(batch, field, column, shd_batch_start(batch, index->level, place),
                shd_batch_count(batch, index->level, place), &value);
  }
}

static void frame_field(shardeal_batch *batch, int field, int64_t place) {
  const shardeal_field *delivered = &batch->spec->schema->fields[field];
  const shd_field_form *form = &batch->spec->fields[field];
  int level = delivered->level;
  int64_t start = shd_batch_start(batch, level, place),
          count = shd_batch_count(batch, level, place);
  int64_t markers = shd_batch_markers(batch, level, place);
  bool is_padding = shd_batch_words(batch, 0)[place] < 0;
  if (is_padding && delivered->index_count)
    fill_padding_index(batch, field, place);
  else if (is_padding)
    fill_rows(batch, field, start, count, &form->padding);
  if (markers > 0) {
    fill_rows(batch, field, start, markers, &form->marker_before);
    fill_rows(batch, field, start + count - markers, markers, &form->marker_after);
  }
  if (shd_spec_is_padded(batch->spec, level))
    fill_rows(batch, field, start + count, batch->extents[level] - count, &form->padding);
}

static void number_rows(shardeal_batch *batch, int level, int64_t place) {
  const shd_level_form *form = &batch->spec->levels[level];
  int64_t *positions =
      shd_batch_words(batch, form->positions) + shd_batch_start(batch, level, place);
  int64_t count = shd_batch_count(batch, level, place),
          real = shd_batch_words(batch, 0)[place] < 0 ? 0 : count;
  for (int64_t row = 0; row < real; row++) positions[row] = row;
  memset(positions + real, 0,
         (size_t)((form->is_padded ? batch->extents[level] : count) - real) * sizeof *positions);
}

void shd_frame_sample(shardeal_batch *batch, int64_t place) {
  const shardeal_spec *spec = batch->spec;
  bool is_real =
      !spec->has_sample_mask || ((const uint8_t *)batch->arrays[spec->sample_mask].data)[place];
  for (int f = 0; f < spec->schema->field_count; f++) frame_field(batch, f, place);
  for (int l = 0; l < spec->schema->level_count; l++) {
    if (spec->levels[l].has_positions) number_rows(batch, l, place);
    if (!spec->levels[l].has_mask) continue;
    int64_t count = shd_batch_count(batch, l, place);
    uint8_t *mask =
        (uint8_t *)batch->arrays[spec->levels[l].mask].data + shd_batch_start(batch, l, place);
    memset(mask, is_real, (size_t)count);
    if (spec->levels[l].is_padded) memset(mask + count, 0, (size_t)(batch->extents[l] - count));
  }
}
