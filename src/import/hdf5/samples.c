#include "import/hdf5/samples.h"

#include <inttypes.h>
#include <string.h>

/* One field's rows on their way into the chunk. */
typedef struct transfer {
  const h5in_group *group;
  const h5in_array *array;
  const shardeal_field *field;
  int64_t first, count; /* the samples */
  h5in_scratch *scratch;
  const h5in_rows *rows; /* of the field's level, or NULL */
  char *to;
  shardeal_error *error;
} transfer;

static int64_t rows_of(const h5in_rows *rows, int64_t sample) {
  return rows ? ((const int64_t *)rows->counts.data)[sample] : 1;
}

static bool is_masked(const h5in_group *group, int level) {
  return level != SHARDEAL_PER_SAMPLE && group->mapping->levels[level].cuts[H5IN_MASK];
}

/* Appends rows of the block that was read last. */
static shardeal_status put(transfer *move, int64_t row, int64_t count) {
  int64_t elements = count * move->field->row_elements;
  if (elements == 0) return SHARDEAL_OK;
  shardeal_type stored = move->array->source.shape.type;
  const char *from = move->scratch->block.values.data;
  from += (size_t)(row * move->field->row_elements) * shardeal_type_size(stored);
  char *to = move->to;
  move->to += (size_t)elements * shardeal_type_size(move->field->type);
  if (stored != move->field->type)
    return shardeal_convert(from, stored, to, move->field->type, elements, move->error);
  memcpy(to, from, (size_t)(move->to - to));
  return SHARDEAL_OK;
}

static shardeal_status copy_flat(transfer *move) {
  const int64_t *starts = move->rows->starts.data;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < move->count;) {
    int64_t start = starts[i], end = start;
    for (; i < move->count && starts[i] == end; i++) end += rows_of(move->rows, i);
    status = h5in_source_read(&move->array->source, start, end - start, &move->scratch->block,
                              move->error);
    if (!status) status = put(move, 0, end - start);
  }
  return status;
}

/* The sample has `slots` rows in the block, from `row` on. A mask or a count may leave some out. */
static shardeal_status copy_sample(transfer *move, int64_t sample, int64_t row, int64_t slots) {
  const h5in_rows *rows = move->rows;
  if (!rows) return put(move, row, 1);
  int level = move->field->level;
  bool has_mask = is_masked(move->group, level);
  bool is_padded = h5in_level_is_counted(&move->group->mapping->levels[level]) &&
                   move->array->source.shape.ragged_axis < 0;
  int64_t wanted = has_mask ? rows->slots : rows_of(rows, sample);
  if (is_padded ? slots < wanted : slots != wanted)
    return shardeal_fail(move->error, SHARDEAL_ERROR_DATA,
                         "unequal length: in sample %" PRId64 ", '%s' has %" PRId64
                         " rows on the level '%s', but '%s' has %" PRId64,
                         move->first + sample, move->array->source.path, slots,
                         move->group->mapping->levels[level].name, rows->origin, wanted);
  if (!has_mask) return put(move, row, wanted);
  shardeal_status status = SHARDEAL_OK;
  for (int64_t slot = 0; !status && slot < slots; slot++)
    if (((const int64_t *)rows->places.data)[sample * slots + slot] >= 0)
      status = put(move, row + slot, 1);
  return status;
}

static shardeal_status copy_by_sample(transfer *move) {
  const h5in_source *source = &move->array->source;
  bool is_stacked = move->array->form == H5IN_STACKED;
  h5in_block *block = &move->scratch->block;
  shardeal_status status =
      h5in_source_read(source, is_stacked ? move->first : 0, is_stacked ? move->count : H5IN_WHOLE,
                       block, move->error);
  int64_t length = move->rows ? source->shape.length[is_stacked] : 1;
  for (int64_t i = 0, row = 0; !status && i < move->count; i++) {
    int64_t slots =
        length == H5IN_RAGGED ? ((const int64_t *)block->lengths.data)[is_stacked ? i : 0] : length;
    status = copy_sample(move, i, row, slots);
    row += is_stacked ? slots : 0;
  }
  return status;
}

/* An index into a padded array names a slot, and has to name that slot's row. */
static shardeal_status renumber_sample(const transfer *move, int64_t sample, int64_t *indices,
                                       int64_t count) {
  const shardeal_field *field = move->field;
  for (int64_t i = 0; i < count; i++) {
    int level = field->indexes[i % field->index_count];
    if (indices[i] == -1 || !is_masked(move->group, level)) continue;
    const h5in_rows *target = &move->scratch->rows[level];
    bool is_slot = indices[i] >= 0 && indices[i] < target->slots;
    int64_t row =
        is_slot ? ((const int64_t *)target->places.data)[sample * target->slots + indices[i]] : -1;
    if (row < 0)
      return shardeal_fail(move->error, SHARDEAL_ERROR_DATA,
                           "in sample %" PRId64 ", '%s' has the index %" PRId64
                           ", which is no valid slot of the mask '%s'",
                           move->first + sample, move->array->source.path, indices[i],
                           target->origin);
    indices[i] = row;
  }
  return SHARDEAL_OK;
}

static shardeal_status renumber(const transfer *move, void *values, int64_t elements) {
  const shardeal_field *field = move->field;
  bool indexes_slots = false;
  for (int i = 0; i < field->index_count; i++)
    indexes_slots |= is_masked(move->group, field->indexes[i]);
  if (!indexes_slots || elements == 0) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  move->scratch->indices.size = 0;
  int64_t *indices = import_buffer_extend(&move->scratch->indices, elements, sizeof *indices,
                                          &status, move->error);
  if (!status)
    status = shardeal_convert(values, field->type, indices, SHARDEAL_INT64, elements, move->error);
  for (int64_t i = 0, at = 0; !status && i < move->count; i++) {
    int64_t own = rows_of(move->rows, i) * field->row_elements;
    status = renumber_sample(move, i, indices + at, own);
    at += own;
  }
  return status ? status
                : shardeal_convert(indices, SHARDEAL_INT64, values, field->type, elements,
                                   move->error);
}

static shardeal_status copy_field(transfer move, int number, import_chunk *chunk) {
  move.array = &move.group->arrays[number];
  move.field = shardeal_schema_field(chunk->schema, number);
  move.rows =
      move.field->level == SHARDEAL_PER_SAMPLE ? NULL : &move.scratch->rows[move.field->level];
  int64_t total = 0;
  for (int64_t i = 0; i < move.count; i++) total += rows_of(move.rows, i);
  shardeal_status status = SHARDEAL_OK;
  void *values = move.to = import_chunk_extend(chunk, number, total, &status, move.error);
  if (!status)
    status = move.rows && move.array->form == H5IN_FLAT ? copy_flat(&move) : copy_by_sample(&move);
  return status ? status : renumber(&move, values, total * move.field->row_elements);
}

shardeal_status h5in_samples_copy(h5in_group *group, int64_t first, int64_t count,
                                  h5in_scratch *scratch, import_chunk *chunk,
                                  shardeal_error *error) {
  const h5in_mapping *mapping = group->mapping;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < mapping->level_count; l++)
    status = h5in_rows_find(group, l, first, count, &scratch->rows[l], error);
  for (int64_t i = 0; !status && i < count; i++) {
    int64_t rows[SHARDEAL_MAX_LEVELS];
    for (int l = 0; l < mapping->level_count; l++) rows[l] = rows_of(&scratch->rows[l], i);
    status = import_chunk_add_sample(chunk, rows, error);
  }
  transfer move = {
      .group = group, .first = first, .count = count, .scratch = scratch, .error = error};
  for (int f = 0; !status && f < mapping->field_count; f++) status = copy_field(move, f, chunk);
  return status;
}

void h5in_scratch_free(h5in_scratch *scratch) {
  for (int l = 0; l < SHARDEAL_MAX_LEVELS; l++) h5in_rows_free(&scratch->rows[l]);
  h5in_block_free(&scratch->block);
  import_buffer_free(&scratch->indices);
}
