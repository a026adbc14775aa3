/* Reading a batch. */
#include "batch/batch.h"

#include "base/arithmetic.h"
#include "plan/planner.h"

#include <math.h>
#include <shardeal/operations.h>

const shardeal_spec *shardeal_batch_spec(const shardeal_batch *batch) {
  return batch->spec;
}

const shardeal_array *shardeal_batch_array(const shardeal_batch *batch, int number) {
  return number >= 0 && number < batch->spec->array_count ? &batch->arrays[number] : NULL;
}

const shardeal_array *shardeal_batch_field(const shardeal_batch *batch, const char *field) {
  return shardeal_batch_array(batch, shardeal_spec_find(batch->spec, SHARDEAL_ROLE_FIELD, field));
}

static const void *find_data(const shardeal_batch *batch, shardeal_role role, const char *name) {
  int number = shardeal_spec_find(batch->spec, role, name);
  return number < 0 ? NULL : batch->arrays[number].data;
}

const int64_t *shardeal_batch_ids(const shardeal_batch *batch) {
  return shd_batch_words(batch, 0);
}

const int64_t *shardeal_batch_ptr(const shardeal_batch *batch, const char *level) {
  return find_data(batch, SHARDEAL_ROLE_PTR, level);
}

const int64_t *shardeal_batch_counts(const shardeal_batch *batch, const char *level) {
  return find_data(batch, SHARDEAL_ROLE_COUNTS, level);
}

const int64_t *shardeal_batch_owner(const shardeal_batch *batch, const char *level) {
  return find_data(batch, SHARDEAL_ROLE_OWNER, level);
}

const int64_t *shardeal_batch_positions(const shardeal_batch *batch, const char *level) {
  return find_data(batch, SHARDEAL_ROLE_POSITIONS, level);
}

const uint8_t *shardeal_batch_mask(const shardeal_batch *batch, const char *level) {
  return find_data(batch, SHARDEAL_ROLE_MASK, level);
}

void *shardeal_batch_memory(const shardeal_batch *batch, size_t *bytes) {
  if (bytes) *bytes = (size_t)batch->bytes;
  return batch->memory;
}

int64_t shardeal_batch_size(const shardeal_batch *batch) {
  return batch->size;
}

int64_t shardeal_batch_filler(const shardeal_batch *batch) {
  return batch->filler;
}

static int64_t by_level(const shardeal_batch *batch, const int64_t *tiers, const char *name) {
  if (name && strcmp(name, SHD_SAMPLE_LEVEL) == 0) return tiers[0];
  int level = shardeal_schema_find_level(batch->spec->schema, name);
  return level < 0 ? -1 : tiers[shd_tier(level)];
}

int64_t shardeal_batch_rows(const shardeal_batch *batch, const char *level) {
  return by_level(batch, batch->rows, level);
}

int64_t shardeal_batch_total_rows(const shardeal_batch *batch, const char *level) {
  int64_t total = by_level(batch, batch->totals, level);
  if (total < 0 || !batch->totals[0] || !batch->lookup || strcmp(level, SHD_SAMPLE_LEVEL) == 0)
    return total;
  const int32_t *rows = batch->lookup->find(batch->lookup, level);
  const shd_id *ids = batch->absent_ids.data;
  for (int64_t i = 0; rows && i < batch->absent_count; i++) total += rows[ids[i]];
  return rows ? total : -1;
}

double shardeal_batch_weight(const shardeal_batch *batch) {
  return shd_weight(batch->rows[0], batch->ranks, batch->totals[0]);
}

double shardeal_batch_level_weight(const shardeal_batch *batch, const char *level) {
  int64_t total = shardeal_batch_total_rows(batch, level);
  return total < 0 ? NAN : shd_weight(shardeal_batch_rows(batch, level), batch->ranks, total);
}

int64_t shardeal_batch_epoch(const shardeal_batch *batch) {
  return batch->epoch;
}

int64_t shardeal_batch_step(const shardeal_batch *batch) {
  return batch->step;
}

bool shardeal_batch_ends_epoch(const shardeal_batch *batch) {
  return batch->ends_epoch;
}

void shardeal_batch_attach(shardeal_batch *batch, void *data, void (*release)(void *data)) {
  void *old = batch->attached;
  void (*release_old)(void *data) = batch->release_attached;
  batch->attached = data;
  batch->release_attached = release;
  if (release_old) release_old(old);
}

void *shardeal_batch_attached(const shardeal_batch *batch) {
  return batch->attached;
}

int64_t shardeal_array_elements(const shardeal_array *array) {
  int64_t elements = 1;
  for (int axis = 0; axis < array->ndim; axis++) {
    if (array->shape[axis] == SHARDEAL_OPEN_AXIS) return -1;
    elements = shd_multiply(elements, array->shape[axis]);
  }
  return elements;
}

shardeal_status shardeal_array_copy(const shardeal_array *array, void *buffer, shardeal_type type,
                                    int64_t capacity, shardeal_error *error) {
  if (!array || !array->data)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there is no array with data to copy");
  int64_t elements = shardeal_array_elements(array);
  shardeal_status status =
      elements <= capacity
          ? shardeal_convert(array->data, array->type, buffer, type, elements, error)
          : shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                          "it has %" PRId64 " elements, and the buffer has room for %" PRId64,
                          elements, capacity);
  return shd_in_context(error, status, "array '%s'", array->name);
}
