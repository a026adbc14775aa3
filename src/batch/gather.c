/* The operations that make new batches. Each is a list of samples to gather from other batches. */
#include "batch/batch.h"

#include "base/arithmetic.h"

#include <shardeal/operations.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* Samples of one batch: those at `places`, or for NULL the run from `first`. */
typedef struct portion {
  const shardeal_batch *batch;
  const int64_t *places;
  int64_t first, count;
} portion;

static int64_t place_of(const portion *part, int64_t i) {
  return part->places ? part->places[i] : part->first + i;
}

/* Sources may number their fields and levels differently, so these go by name. */
static int source_level(const shardeal_spec *spec, int level, const shardeal_batch *source) {
  return shardeal_schema_find_level(source->spec->schema, spec->schema->levels[level]);
}

static int source_field(const shardeal_spec *spec, int field, const shardeal_batch *source) {
  return shardeal_schema_find_field(source->spec->schema, spec->schema->fields[field].name);
}

static void copy_counts(const portion *part, shardeal_batch *batch, int64_t place) {
  const shardeal_batch *source = part->batch;
  const shardeal_spec *spec = batch->spec;
  for (int64_t i = 0; i < part->count; i++) {
    shd_batch_words(batch, 0)[place + i] = shd_batch_words(source, 0)[place_of(part, i)];
    if (spec->has_sample_mask)
      ((uint8_t *)batch->arrays[spec->sample_mask].data)[place + i] =
          ((const uint8_t *)source->arrays[source->spec->sample_mask].data)[place_of(part, i)];
  }
  for (int l = 0; l < spec->schema->level_count; l++) {
    int64_t *counts = shd_batch_words(batch, spec->levels[l].counts) + place;
    int level = source_level(spec, l, source);
    for (int64_t i = 0; i < part->count; i++)
      counts[i] = shd_batch_count(source, level, place_of(part, i));
  }
}

static void copy_rows(const shardeal_batch *source, int from_field, int64_t from_place,
                      shardeal_batch *batch, int f, int64_t place) {
  const shardeal_field *field = &batch->spec->schema->fields[f];
  int64_t rows = shd_batch_count(batch, field->level, place), bytes = shd_field_row_bytes(field);
  int64_t from =
      shd_batch_start(source, source->spec->schema->fields[from_field].level, from_place);
  int64_t to = shd_batch_start(batch, field->level, place);
  if (!field->index_count)
    memcpy((char *)batch->arrays[batch->spec->fields[f].values].data + to * bytes,
           (const char *)source->arrays[source->spec->fields[from_field].values].data +
               from * bytes,
           (size_t)(rows * bytes));
  for (int64_t column = 0; field->index_count && column < field->row_elements; column++)
    shd_shift_indices(shd_batch_index_column(source, from_field, from, column),
                      shd_batch_index_column(batch, f, to, column), rows,
                      shd_batch_index_shift(batch, f, column, place) -
                          shd_batch_index_shift(source, from_field, column, from_place));
}

static void copy_values(const portion *part, shardeal_batch *batch, int64_t place) {
  const shardeal_spec *spec = batch->spec;
  for (int64_t at = place; at < place + part->count; at++) {
    shd_frame_sample(batch, at);
    for (int l = 0; l < spec->schema->level_count; l++)
      for (shd_row row = 0; spec->levels[l].has_owner && row < shd_batch_count(batch, l, at); row++)
        shd_batch_words(batch, spec->levels[l].owner)[shd_batch_start(batch, l, at) + row] = at;
  }
  for (int f = 0; f < spec->schema->field_count; f++) {
    int from = source_field(spec, f, part->batch);
    for (int64_t i = 0; i < part->count; i++)
      copy_rows(part->batch, from, place_of(part, i), batch, f, place + i);
  }
}

static const int64_t *columns_of(const shardeal_batch *batch, int field) {
  return shd_batch_words(batch, batch->spec->fields[field].columns);
}

static void copy_step(const shardeal_batch *source, shardeal_batch *batch) {
  const shardeal_spec *spec = batch->spec;
  batch->epoch = source->epoch;
  batch->step = source->step;
  batch->ends_epoch = source->ends_epoch;
  batch->is_replica = source->is_replica;
  batch->ranks = source->ranks;
  batch->as_rank = source->as_rank;
  batch->is_by_id = source->is_by_id;
  batch->totals[0] = source->totals[0];
  for (int l = 0; l < spec->schema->level_count; l++)
    batch->totals[shd_tier(l)] = source->totals[shd_tier(source_level(spec, l, source))];
  for (int f = 0; f < spec->schema->field_count; f++)
    if (spec->fields[f].column_count)
      memcpy(shd_batch_words(batch, spec->fields[f].columns),
             columns_of(source, source_field(spec, f, source)),
             (size_t)spec->fields[f].column_count * sizeof(int64_t));
}

static int64_t measure(const shardeal_spec *spec, const portion *parts, int64_t count,
                       int64_t *extents) {
  int64_t size = 0;
  for (int l = 0; l < spec->schema->level_count; l++) extents[l] = spec->levels[l].fixed_rows;
  for (const portion *part = parts; part < parts + count; size += part++->count)
    for (int l = 0; l < spec->schema->level_count; l++) {
      int level = source_level(spec, l, part->batch);
      for (int64_t i = 0; i < part->count; i++)
        extents[l] = shd_extend(&spec->levels[l], extents[l],
                                shd_batch_count(part->batch, level, place_of(part, i)));
    }
  return size;
}

/* Takes over the reference to `spec`, and passes a failure through. */
static shardeal_status gather(shardeal_status status, shardeal_spec *spec, const portion *parts,
                              int64_t count, shardeal_batch **batch, shardeal_error *error) {
  int64_t extents[SHARDEAL_MAX_LEVELS] = {0};
  shd_pool *pool = NULL;
  *batch = NULL;
  if (!status) status = shd_pool_open(spec, NULL, &pool, error);
  if (!status)
    status = shd_pool_take(pool, NULL, measure(spec, parts, count, extents), extents, batch, error);
  shd_pool_close(pool);
  shd_spec_release(spec);
  if (status) return status;
  for (int64_t p = 0, place = 0; p < count; place += parts[p++].count)
    copy_counts(&parts[p], *batch, place);
  const shardeal_batch *first = parts[0].batch;
  status = shd_frame_batch(*batch, error);
  if (!status)
    status = shd_batch_set_absent(*batch, first->lookup, first->absent_ids.data,
                                  first->absent_count, error);
  if (status) {
    shardeal_batch_release(*batch);
    *batch = NULL;
    return status;
  }
  for (int64_t p = 0, place = 0; p < count; place += parts[p++].count)
    copy_values(&parts[p], *batch, place);
  copy_step(first, *batch);
  return SHARDEAL_OK;
}

static shardeal_status check_field_agrees(const shardeal_spec *spec, int f,
                                          const shardeal_batch *first, const shardeal_batch *other,
                                          shardeal_error *error) {
  const shardeal_field *field = &spec->schema->fields[f];
  const shd_field_form *form = &spec->fields[f];
  int number = source_field(spec, f, other);
  if (number < 0) return shardeal_fail(error, BAD, "it has no field '%s'", field->name);
  const shardeal_schema *schema = other->spec->schema;
  if (shd_field_hash(spec->schema, field) != shd_field_hash(schema, &schema->fields[number]) ||
      form->column_count != other->spec->fields[number].column_count)
    return shardeal_fail(error, BAD, "its field '%s' has another type, shape or level",
                         field->name);
  if (form->column_count &&
      memcmp(columns_of(first, source_field(spec, f, first)), columns_of(other, number),
             (size_t)form->column_count * sizeof(int64_t)) != 0)
    return shardeal_fail(error, BAD, "its field '%s' holds other columns", field->name);
  return SHARDEAL_OK;
}

static shardeal_status check_agrees(const shardeal_spec *spec, const shardeal_batch *first,
                                    const shardeal_batch *other, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < spec->schema->field_count; f++)
    status = check_field_agrees(spec, f, first, other, error);
  for (int l = 0; !status && l < spec->schema->level_count; l++) {
    int level = source_level(spec, l, other);
    if (level < 0 || other->spec->levels[level].markers != spec->levels[l].markers ||
        other->spec->levels[level].is_padded != spec->levels[l].is_padded ||
        (spec->levels[l].is_padded &&
         other->spec->levels[level].fixed_rows != spec->levels[l].fixed_rows))
      return shardeal_fail(error, BAD, "its level '%s' is missing, or has other markers or padding",
                           spec->schema->levels[l]);
    if (other->spec->levels[level].is_capped != spec->levels[l].is_capped)
      return shardeal_fail(error, BAD,
                           "only one of the two has its level '%s' under max-neighbours",
                           spec->schema->levels[l]);
  }
  if (!status && other->spec->has_sample_mask != spec->has_sample_mask)
    return shardeal_fail(error, BAD, "only one of the two has a mask for filler or padding");
  return status;
}

shardeal_status shardeal_batch_join(shardeal_batch *const *batches, int64_t count,
                                    const char *const *fields, int field_count,
                                    shardeal_batch **joined, shardeal_error *error) {
  shardeal_spec *spec = NULL;
  shardeal_status status =
      count > 0 ? shd_spec_select(batches[0]->spec, fields, field_count, &spec, error)
                : shardeal_fail(error, BAD, "there are no batches to join");
  portion *parts = shd_allocate(count, sizeof *parts, &status, error);
  for (int64_t i = 0; !status && i < count; i++) {
    parts[i] = (portion){.batch = batches[i], .count = batches[i]->size};
    status = shd_in_context(error, check_agrees(spec, batches[0], batches[i], error),
                            "batch %" PRId64 " can't join batch 0", i);
  }
  status = gather(status, spec, parts, count, joined, error);
  free(parts);
  return status;
}

static shardeal_status gather_one(shardeal_status status, portion part, shardeal_batch **batch,
                                  shardeal_error *error) {
  shardeal_spec *spec = NULL;
  if (!status) status = shd_spec_select(part.batch->spec, NULL, 0, &spec, error);
  return gather(status, spec, &part, 1, batch, error);
}

shardeal_status shardeal_batch_take(const shardeal_batch *batch, const int64_t *places,
                                    int64_t count, shardeal_batch **taken, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (count < 0) status = shardeal_fail(error, BAD, "the count is %" PRId64, count);
  for (int64_t i = 0; !status && i < count; i++)
    status = shd_batch_check_place(batch, places[i], error);
  return gather_one(status, (portion){batch, places, 0, count}, taken, error);
}

shardeal_status shardeal_batch_slice(const shardeal_batch *batch, int64_t first, int64_t count,
                                     shardeal_batch **slice, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (first < 0 || count < 0 || count > batch->size - first)
    status = shardeal_fail(error, BAD,
                           "%" PRId64 " samples from the place %" PRId64
                           " are out of range: the batch has %" PRId64,
                           count, first, batch->size);
  return gather_one(status, (portion){batch, NULL, first, count}, slice, error);
}

static shardeal_status check_sizes(const shardeal_batch *batch, const int64_t *sizes, int64_t count,
                                   shardeal_error *error) {
  if (count < 0 || (count == 0 && batch->size > 0))
    return shardeal_fail(error, BAD, "a batch can't be split into %" PRId64 " parts", count);
  for (int64_t i = 0; sizes && i < count; i++)
    if (sizes[i] < 0)
      return shardeal_fail(error, BAD, "part %" PRId64 " has the size %" PRId64, i, sizes[i]);
  if (sizes && shd_sum(sizes, count) != batch->size)
    return shardeal_fail(error, BAD,
                         "the sizes add up to %" PRId64 ", and the batch has %" PRId64 " samples",
                         shd_sum(sizes, count), batch->size);
  return SHARDEAL_OK;
}

shardeal_status shardeal_batch_split(const shardeal_batch *batch, const int64_t *sizes,
                                     int64_t count, shardeal_batch **parts, shardeal_error *error) {
  shardeal_spec *spec = NULL;
  shardeal_status status = check_sizes(batch, sizes, count, error);
  if (!status) status = shd_spec_select(batch->spec, NULL, 0, &spec, error);
  for (int64_t i = 0; i < count; i++) parts[i] = NULL;
  portion part = {.batch = batch};
  for (int64_t i = 0; !status && i < count; i++, part.first += part.count) {
    part.count = sizes ? sizes[i] : shd_run_start(batch->size, count, i + 1) - part.first;
    status = gather(status, shd_spec_retain(spec), &part, 1, &parts[i], error);
  }
  for (int64_t i = 0; status && i < count; i++) {
    shardeal_batch_release(parts[i]);
    parts[i] = NULL;
  }
  shd_spec_release(spec);
  return status;
}

shardeal_status shardeal_batch_unbatch(const shardeal_batch *batch, shardeal_batch **samples,
                                       shardeal_error *error) {
  return shardeal_batch_split(batch, NULL, batch->size, samples, error);
}
