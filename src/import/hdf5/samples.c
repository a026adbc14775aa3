#include "import/hdf5/samples.h"

#include <inttypes.h>
#include <stdlib.h>

/* One field's rows on their way into the chunk. */
typedef struct transfer {
  const h5in_group *group;
  h5in_array *array;
  const shardeal_field *field;
  const h5in_cutter *rows; /* of the field's level, or NULL */
  int64_t first, count;    /* the samples */
  import_buffer *to;
  shardeal_error *error;
} transfer;

/* Appends rows of those that were read last. */
static shardeal_status put(const transfer *move, int64_t row, int64_t count) {
  size_t bytes = (size_t)move->field->row_elements * shardeal_type_size(move->field->type);
  const char *from = move->array->source.values.data;
  if (count == 0 || bytes == 0) return SHARDEAL_OK;
  return import_buffer_append(move->to, from + (size_t)row * bytes, (size_t)count * bytes,
                              move->error);
}

static shardeal_status copy_flat(const transfer *move) {
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < move->count;) {
    int64_t start = move->rows->starts[i], end = start;
    for (; i < move->count && move->rows->starts[i] == end; i++) end += move->rows->counts[i];
    status =
        h5in_source_read(&move->array->source, start, end - start, move->field->type, move->error);
    if (!status) status = put(move, 0, end - start);
  }
  return status;
}

/* The sample has `slots` rows, from `row` on. A mask or a count may leave some out. */
static shardeal_status copy_sample(const transfer *move, int64_t sample, int64_t row,
                                   int64_t slots) {
  const h5in_cutter *rows = move->rows;
  const h5in_level *level = &move->group->mapping->levels[move->field->level];
  bool is_padded = h5in_level_is_counted(level) && move->array->source.shape.ragged_axis < 0;
  int64_t wanted = level->cuts[H5IN_MASK] ? rows->slots : rows->counts[sample];
  if (is_padded ? slots < wanted : slots != wanted)
    return shardeal_fail(move->error, SHARDEAL_ERROR_DATA,
                         "unequal length: in sample %" PRId64 ", '%s' has %" PRId64
                         " rows on the level '%s', but '%s' has %" PRId64,
                         move->first + sample, move->array->source.path, slots, level->name,
                         rows->origin, wanted);
  if (!level->cuts[H5IN_MASK]) return put(move, row, wanted);
  shardeal_status status = SHARDEAL_OK;
  for (int64_t slot = 0; !status && slot < slots; slot++)
    if (rows->places[sample * slots + slot] >= 0) status = put(move, row + slot, 1);
  return status;
}

static shardeal_status copy_by_sample(const transfer *move) {
  shardeal_status status =
      h5in_array_read(move->array, move->first, move->count, move->field->type, move->error);
  for (int64_t i = 0, row = 0; !status && i < move->count; i++) {
    int64_t slots = move->rows ? h5in_array_slots(move->array, i) : 1;
    status = move->rows ? copy_sample(move, i, row, slots) : put(move, row, 1);
    if (move->array->form == H5IN_STACKED) row += slots;
  }
  return status;
}

/* An index into a padded array names a slot, and has to name that slot's row. */
static shardeal_status renumber(const transfer *move, int64_t *index) {
  const shardeal_field *field = move->field;
  for (int64_t sample = 0; sample < move->count; sample++) {
    int64_t elements = (move->rows ? move->rows->counts[sample] : 1) * field->row_elements;
    for (int64_t i = 0; i < elements; i++, index++) {
      const h5in_cutter *target = &move->group->cutters[field->indexes[i % field->index_count]];
      if (*index == -1 || !target->sources[H5IN_MASK].path) continue;
      const int64_t *places = target->places + sample * target->slots;
      if (*index < 0 || *index >= target->slots || places[*index] < 0)
        return shardeal_fail(move->error, SHARDEAL_ERROR_DATA,
                             "in sample %" PRId64 ", '%s' has the index %" PRId64
                             ", which is no valid slot of the mask '%s'",
                             move->first + sample, move->array->source.path, *index,
                             target->origin);
      *index = places[*index];
    }
  }
  return SHARDEAL_OK;
}

static shardeal_status copy_field(const transfer *move) {
  const shardeal_field *field = move->field;
  size_t before = move->to->size;
  shardeal_status status =
      move->rows && move->array->form == H5IN_FLAT ? copy_flat(move) : copy_by_sample(move);
  int64_t count = (int64_t)((move->to->size - before) / shardeal_type_size(field->type));
  bool indexes_slots = false;
  for (int i = 0; i < field->index_count; i++)
    indexes_slots |= move->group->mapping->levels[field->indexes[i]].cuts[H5IN_MASK] != NULL;
  if (status || !indexes_slots || count == 0) return status;
  void *values = (char *)move->to->data + before;
  int64_t *indices = import_allocate(count, sizeof *indices, &status, move->error);
  if (!indices) return status;
  status = shardeal_convert(values, field->type, indices, SHARDEAL_INT64, count, move->error);
  if (!status) status = renumber(move, indices);
  if (!status)
    status = shardeal_convert(indices, SHARDEAL_INT64, values, field->type, count, move->error);
  free(indices);
  return status;
}

shardeal_status h5in_samples_copy(h5in_group *group, int64_t first, int64_t count,
                                  import_chunk *chunk, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < group->mapping->level_count; l++) {
    status = h5in_rows_find(group, l, first, count, error);
    if (!status)
      status =
          import_buffer_append(&chunk->rows[l], group->cutters[l].counts, (size_t)count * 8, error);
  }
  chunk->count += count;
  for (int f = 0; !status && f < group->mapping->field_count; f++) {
    const shardeal_field *field = shardeal_schema_field(chunk->schema, f);
    const h5in_cutter *rows = field->level < 0 ? NULL : &group->cutters[field->level];
    status = copy_field(
        &(transfer){group, &group->arrays[f], field, rows, first, count, &chunk->fields[f], error});
  }
  return status;
}
