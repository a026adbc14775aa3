#include "import/hdf5/rows.h"

#include <inttypes.h>
#include <math.h>

#define SKIPPED_AT_ONCE 65536

static shardeal_status by_mask(h5in_cutter *rows, int64_t first, int64_t count,
                               shardeal_error *error) {
  h5in_source *mask = &rows->sources[H5IN_MASK];
  bool is_shared = mask->shape.ndim == 1;
  rows->origin = mask->path;
  shardeal_status status =
      h5in_source_read(mask, first, is_shared ? H5IN_WHOLE : count, SHARDEAL_FLOAT64, error);
  const double *values = mask->values.data;
  for (int64_t i = 0, *places = rows->places; !status && i < count; i++)
    for (int64_t slot = 0; slot < rows->slots; slot++) {
      double value = values[(is_shared ? 0 : i * rows->slots) + slot];
      *places++ = value == 0 ? -1 : rows->counts[i]++;
      if (isnan(value) || value < 0)
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "the mask '%s' has %g in sample %" PRId64
                             "; a mask has 0 for padding, and a positive number for a row",
                             mask->path, value, first + i);
    }
  return status;
}

/* Without offsets, a sample starts where all before it end, also those that other ranks read. */
static shardeal_status by_counts(h5in_cutter *rows, int64_t first, int64_t count,
                                 shardeal_error *error) {
  h5in_source *source = &rows->sources[H5IN_COUNTS];
  if (rows->sources[H5IN_OFFSETS].path) rows->next_sample = first, rows->next_row = 0;
  while (rows->next_sample < first + count) {
    int64_t behind = first - rows->next_sample;
    int64_t run = behind == 0 ? count : behind < SKIPPED_AT_ONCE ? behind : SKIPPED_AT_ONCE;
    shardeal_status status =
        h5in_source_read(source, rows->next_sample, run, SHARDEAL_INT64, error);
    if (status) return status;
    const int64_t *values = source->values.data;
    for (int64_t i = 0; i < run; i++, rows->next_sample++) {
      if (values[i] < 0 || values[i] > SHARDEAL_MAX_ROWS)
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "'%s' gives sample %" PRId64 " a count of %" PRId64, source->path,
                             rows->next_sample, values[i]);
      if (behind == 0) rows->starts[i] = rows->next_row, rows->counts[i] = values[i];
      rows->next_row += values[i];
    }
  }
  return SHARDEAL_OK;
}

/* Without counts, a sample ends where the next starts. */
static shardeal_status by_offsets(h5in_cutter *rows, int64_t first, int64_t count,
                                  shardeal_error *error) {
  h5in_source *offsets = &rows->sources[H5IN_OFFSETS];
  bool has_end = first + count < offsets->shape.length[0];
  shardeal_status status = h5in_source_read(offsets, first, count + has_end, SHARDEAL_INT64, error);
  if (!status) status = import_buffer_append(&offsets->values, &rows->flat_rows, 8, error);
  const int64_t *starts = rows->starts = offsets->values.data;
  if (status || rows->sources[H5IN_COUNTS].path) return status;
  if (first == 0 && starts[0] != 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "the offsets '%s' start at %" PRId64 ", not at 0", offsets->path,
                         starts[0]);
  for (int64_t i = 0; i < count; i++) {
    if (starts[i] < 0 || starts[i + 1] < starts[i])
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the offsets '%s' fall from %" PRId64 " to %" PRId64
                           " at sample %" PRId64,
                           offsets->path, starts[i], starts[i + 1], first + i);
    rows->counts[i] = starts[i + 1] - starts[i];
  }
  return SHARDEAL_OK;
}

/* With both offsets and counts, samples may lie anywhere. With either, they must cover all rows. */
static shardeal_status by_cuts(h5in_cutter *rows, int64_t samples, int64_t first, int64_t count,
                               shardeal_error *error) {
  const char *offsets = rows->sources[H5IN_OFFSETS].path, *counts = rows->sources[H5IN_COUNTS].path;
  rows->origin = counts ? counts : offsets;
  shardeal_status status = counts ? by_counts(rows, first, count, error) : SHARDEAL_OK;
  if (!status && offsets) status = by_offsets(rows, first, count, error);
  for (int64_t i = 0; !status && rows->flat_rows >= 0 && i < count; i++) {
    int64_t after = rows->starts[i] < 0 ? -1 : rows->flat_rows - rows->starts[i];
    bool must_end = !(offsets && counts) && first + i + 1 == samples;
    if (rows->counts[i] > after || (must_end && rows->counts[i] < after))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "'%s' gives %ssample %" PRId64 " the %" PRId64 " rows from row %" PRId64
                           " on, but the arrays have %" PRId64 " rows",
                           rows->origin, must_end ? "the last " : "", first + i, rows->counts[i],
                           rows->starts[i], rows->flat_rows);
  }
  return status;
}

static shardeal_status by_array(h5in_cutter *rows, h5in_array *array, int64_t first, int64_t count,
                                shardeal_error *error) {
  rows->origin = array->source.path;
  shardeal_status status = SHARDEAL_OK;
  if (array->source.shape.ragged_axis >= 0)
    status = h5in_array_read(array, first, count, array->source.shape.type, error);
  for (int64_t i = 0; !status && i < count; i++) rows->counts[i] = h5in_array_slots(array, i);
  return status;
}

shardeal_status h5in_rows_find(h5in_group *group, int level, int64_t first, int64_t count,
                               shardeal_error *error) {
  h5in_cutter *rows = &group->cutters[level];
  shardeal_status status = SHARDEAL_OK;
  /* A damaged mask may claim any number of slots, and must then fail for want of memory. */
  int64_t words = 2 + (rows->slots < INT64_MAX / 16 ? rows->slots : INT64_MAX / 16);
  rows->counts = import_buffer_renew(&rows->room, count, 8 * (size_t)words, &status, error);
  if (!rows->counts) return status;
  rows->starts = rows->counts + count;
  rows->places = rows->starts + count;
  if (rows->sources[H5IN_MASK].path) return by_mask(rows, first, count, error);
  if (h5in_level_is_counted(&group->mapping->levels[level]))
    return by_cuts(rows, group->samples, first, count, error);
  int field = 0;
  while (group->mapping->fields[field].level != level) field++;
  return by_array(rows, &group->arrays[field], first, count, error);
}
