/* Index fields in a batch, in any width and layout. */
#include "batch/batch.h"

#include "base/arithmetic.h"

enum { CHUNK = 256 }; /* elements that pass through the stack at a time */

shd_index_column shd_batch_index_column(const shardeal_batch *batch, int field, int64_t row,
                                        int64_t column) {
  const shardeal_array *array = &batch->arrays[batch->spec->fields[field].values];
  shd_strides strides = shd_batch_strides(batch, field);
  size_t element = (size_t)(row * strides.row + column * strides.column);
  return (shd_index_column){(char *)array->data + element * shardeal_type_size(array->type),
                            array->type, strides.row};
}

void shd_shift_indices(shd_index_column from, shd_index_column to, int64_t count, int64_t shift) {
  for (int64_t i = 0; i < count; i++) {
    int64_t value = from.type == SHARDEAL_INT64 ? ((const int64_t *)from.first)[i * from.stride]
                                                : ((const int32_t *)from.first)[i * from.stride];
    value += value < 0 ? 0 : shift;
    if (to.type == SHARDEAL_INT64)
      ((int64_t *)to.first)[i * to.stride] = value;
    else
      ((int32_t *)to.first)[i * to.stride] = (int32_t)value;
  }
}

int64_t shd_batch_index_shift(const shardeal_batch *batch, int field, int64_t column,
                              int64_t place) {
  const shardeal_field *index = &batch->spec->schema->fields[field];
  int level = shd_field_target(index, column);
  return shd_batch_markers(batch, level, place) + (shd_spec_stays_local(batch->spec, index, column)
                                                       ? 0
                                                       : shd_batch_start(batch, level, place));
}

shardeal_status shd_place_indices(shardeal_batch *batch, int field, int64_t place,
                                  int64_t first_row, const char *values, shardeal_type held,
                                  int64_t rows, shardeal_error *error) {
  for (int64_t column = 0; column < batch->spec->schema->fields[field].row_elements; column++) {
    int64_t shift = shd_batch_index_shift(batch, field, column, place);
    for (int64_t done = 0; done < rows; done += CHUNK) {
      int32_t local[CHUNK];
      int64_t count = shd_min(CHUNK, rows - done);
      shardeal_status status = shardeal_convert(values, held, local, SHARDEAL_INT32, count, error);
      if (status) return status;
      shd_shift_indices((shd_index_column){local, SHARDEAL_INT32, 1},
                        shd_batch_index_column(batch, field, first_row + done, column), count,
                        shift);
      values += (size_t)count * shardeal_type_size(held);
    }
  }
  return SHARDEAL_OK;
}
