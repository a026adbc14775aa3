#include "import/hdf5/rows.h"

#include <inttypes.h>
#include <math.h>

#define SKIPPED_AT_ONCE 65536

static int64_t *renew(import_buffer *buffer, int64_t count, shardeal_status *status,
                      shardeal_error *error) {
  buffer->size = 0;
  return import_buffer_extend(buffer, count, sizeof(int64_t), status, error);
}

static shardeal_status by_mask(const h5in_source *mask, int64_t first, int64_t count,
                               h5in_rows *rows, shardeal_error *error) {
  bool is_shared = mask->shape.ndim == 1;
  rows->slots = mask->shape.length[!is_shared];
  import_buffer values = {0};
  shardeal_status status =
      h5in_source_read_as(mask, is_shared ? 0 : first, is_shared ? H5IN_WHOLE : count,
                          SHARDEAL_FLOAT64, &values, error);
  int64_t *counts = renew(&rows->counts, count, &status, error);
  int64_t *places = renew(&rows->places, status ? 0 : count * rows->slots, &status, error);
  for (int64_t i = 0; !status && i < count; i++)
    for (int64_t slot = 0; slot < rows->slots; slot++) {
      double value = ((const double *)values.data)[(is_shared ? 0 : i * rows->slots) + slot];
      *places++ = value == 0 ? -1 : counts[i]++;
      if (isnan(value) || value < 0)
        status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                               "the mask '%s' has %g in sample %" PRId64
                               "; a mask has 0 for padding, and a positive number for a row",
                               mask->path, value, first + i);
    }
  import_buffer_free(&values);
  return status;
}

static shardeal_status read_counts(const h5in_source *source, int64_t first, int64_t count,
                                   import_buffer *counts, shardeal_error *error) {
  shardeal_status status = h5in_source_read_as(source, first, count, SHARDEAL_INT64, counts, error);
  const int64_t *values = counts->data;
  for (int64_t i = 0; !status && i < count; i++)
    if (values[i] < 0 || values[i] > SHARDEAL_MAX_ROWS)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "'%s' gives sample %" PRId64 " a count of %" PRId64, source->path,
                             first + i, values[i]);
  return status;
}

/* A sample starts where all before it end, also those that other ranks read. */
static shardeal_status by_counts(h5in_cutter *cutter, int64_t first, int64_t count, h5in_rows *rows,
                                 shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  while (!status && cutter->next_sample < first + count) {
    int64_t behind = first - cutter->next_sample;
    int64_t run = behind == 0 ? count : behind < SKIPPED_AT_ONCE ? behind : SKIPPED_AT_ONCE;
    status =
        read_counts(&cutter->sources[H5IN_COUNTS], cutter->next_sample, run, &rows->counts, error);
    int64_t *starts = renew(&rows->starts, run, &status, error);
    for (int64_t i = 0; !status && i < run; i++) {
      starts[i] = cutter->next_row;
      cutter->next_row += ((const int64_t *)rows->counts.data)[i];
    }
    cutter->next_sample += run;
  }
  return status;
}

static shardeal_status by_offsets(const h5in_cutter *cutter, int64_t first, int64_t count,
                                  h5in_rows *rows, shardeal_error *error) {
  const h5in_source *offsets = &cutter->sources[H5IN_OFFSETS];
  bool has_end = first + count < offsets->shape.length[0];
  shardeal_status status =
      h5in_source_read_as(offsets, first, count + has_end, SHARDEAL_INT64, &rows->starts, error);
  if (!status && !has_end)
    status = import_buffer_append(&rows->starts, &cutter->flat_rows, sizeof(int64_t), error);
  int64_t *counts = renew(&rows->counts, count, &status, error);
  const int64_t *starts = rows->starts.data;
  if (!status && first == 0 && starts[0] != 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "the offsets '%s' start at %" PRId64 ", not at 0", offsets->path,
                         starts[0]);
  for (int64_t i = 0; !status && i < count; i++) {
    if (starts[i] < 0 || starts[i + 1] < starts[i])
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the offsets '%s' fall from %" PRId64 " to %" PRId64
                           " at sample %" PRId64,
                           offsets->path, starts[i], starts[i + 1], first + i);
    counts[i] = starts[i + 1] - starts[i];
  }
  return status;
}

/* With both offsets and counts, samples may lie anywhere. With either, they must cover all rows. */
static shardeal_status by_cuts(h5in_group *group, h5in_cutter *cutter, int64_t first, int64_t count,
                               h5in_rows *rows, shardeal_error *error) {
  const h5in_source *offsets = &cutter->sources[H5IN_OFFSETS],
                    *sizes = &cutter->sources[H5IN_COUNTS];
  bool has_both = offsets->path && sizes->path;
  rows->origin = sizes->path ? sizes->path : offsets->path;
  shardeal_status status = has_both      ? read_counts(sizes, first, count, &rows->counts, error)
                           : sizes->path ? by_counts(cutter, first, count, rows, error)
                                         : by_offsets(cutter, first, count, rows, error);
  if (!status && has_both)
    status = h5in_source_read_as(offsets, first, count, SHARDEAL_INT64, &rows->starts, error);
  const int64_t *starts = rows->starts.data, *counts = rows->counts.data;
  for (int64_t i = 0; !status && cutter->flat_rows >= 0 && i < count; i++) {
    int64_t after = starts[i] < 0 ? -1 : cutter->flat_rows - starts[i];
    bool must_end = !has_both && first + i + 1 == group->samples;
    if (counts[i] > after || (must_end && counts[i] < after))
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "'%s' gives %ssample %" PRId64 " the %" PRId64
                             " rows from row %" PRId64 " on, but the arrays have %" PRId64 " rows",
                             rows->origin, must_end ? "the last " : "", first + i, counts[i],
                             starts[i], cutter->flat_rows);
  }
  return status;
}

static shardeal_status by_array(const h5in_array *array, int64_t first, int64_t count,
                                h5in_rows *rows, shardeal_error *error) {
  bool is_stacked = array->form == H5IN_STACKED;
  int64_t length = array->source.shape.length[is_stacked];
  h5in_block block = {0};
  shardeal_status status = SHARDEAL_OK;
  if (length == H5IN_RAGGED)
    status = h5in_source_read(&array->source, is_stacked ? first : 0,
                              is_stacked ? count : H5IN_WHOLE, &block, error);
  int64_t *counts = renew(&rows->counts, count, &status, error);
  const int64_t *lengths = block.lengths.data;
  for (int64_t i = 0; !status && i < count; i++)
    counts[i] = lengths ? lengths[is_stacked ? i : 0] : length;
  rows->origin = array->source.path;
  h5in_block_free(&block);
  return status;
}

shardeal_status h5in_rows_find(h5in_group *group, int level, int64_t first, int64_t count,
                               h5in_rows *rows, shardeal_error *error) {
  h5in_cutter *cutter = &group->cutters[level];
  rows->origin = cutter->sources[H5IN_MASK].path;
  if (rows->origin) return by_mask(&cutter->sources[H5IN_MASK], first, count, rows, error);
  if (h5in_level_is_counted(&group->mapping->levels[level]))
    return by_cuts(group, cutter, first, count, rows, error);
  int field = 0;
  while (group->mapping->fields[field].level != level) field++;
  return by_array(&group->arrays[field], first, count, rows, error);
}

void h5in_rows_free(h5in_rows *rows) {
  import_buffer_free(&rows->counts);
  import_buffer_free(&rows->starts);
  import_buffer_free(&rows->places);
}
