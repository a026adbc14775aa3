#include "import/hdf5/group.h"

#include <inttypes.h>
#include <stdlib.h>

bool h5in_array_is_empty(const h5in_array *array) {
  for (int axis = 0; axis < array->row_axis; axis++)
    if (array->source.shape.length[axis] == 0) return true;
  return false;
}

static shardeal_status check_written(const h5in_source *source, const h5in_mapping *mapping,
                                     shardeal_error *error) {
  if (mapping->fills_unwritten || !shardeal_foreign_check_written(source->caveats, error))
    return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "'%s': %s", source->path, error->message);
}

static shardeal_status open_array(hid_t handle, const h5in_mapping *mapping,
                                  const h5in_field *field, h5in_array *array,
                                  shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  shardeal_status status = h5in_source_open(handle, field->path, &array->source, error);
  if (!status && field->first_axis)
    status = h5in_source_turn(&array->source, handle, field->first_axis, error);
  if (!status && mapping->decodes && !field->indexes)
    status = h5in_source_decode(&array->source, mapping->fills_unwritten, error);
  if (!status) status = check_written(&array->source, mapping, error);
  if (status) return status;
  h5in_shape *shape = &array->source.shape;
  bool has_level = field->level != SHARDEAL_PER_SAMPLE;
  /* A list of variable-length entries can only be one of samples. */
  bool is_stacked = field->has_sample_axis || shape->ragged_axis == 1;
  bool is_cut =
      has_level && shape->ragged_axis < 0 && h5in_level_is_counted(&mapping->levels[field->level]);
  array->form = is_stacked ? H5IN_STACKED : is_cut ? H5IN_FLAT : H5IN_SHARED;
  array->row_axis = is_stacked + has_level;
  if (shape->ragged_axis >= 0 && (!has_level || shape->ragged_axis != is_stacked))
    return shardeal_fail(error, bad, "'%s' has variable length: give its axes as %sLEVEL",
                         field->path, shape->ragged_axis ? "sample," : "");
  if (shape->ndim < array->row_axis && !(shape->ndim == 1 && shape->length[0] == 0))
    return shardeal_fail(error, bad, "'%s' has %d axes, but --field names %d", field->path,
                         shape->ndim, array->row_axis);
  return SHARDEAL_OK;
}

static shardeal_status open_cutter(hid_t handle, const h5in_mapping *mapping,
                                   const h5in_level *level, h5in_cutter *cutter,
                                   shardeal_error *error) {
  cutter->flat_rows = -1;
  for (h5in_cut cut = 0; cut < H5IN_CUTS; cut++) {
    if (!level->cuts[cut]) continue;
    shardeal_status status =
        h5in_source_open(handle, level->cuts[cut], &cutter->sources[cut], error);
    if (!status) status = check_written(&cutter->sources[cut], mapping, error);
    if (status) return status;
    h5in_shape *shape = &cutter->sources[cut].shape;
    if (cut != H5IN_MASK && shape->ndim == 0) shape->length[shape->ndim++] = 1;
    bool fits = shape->ragged_axis < 0 && shape->ndim > 0 &&
                h5in_elements(shape, cut == H5IN_MASK ? 2 : 1) == 1;
    if (!fits)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA, "'%s' can't cut the level '%s': %s",
                           level->cuts[cut], level->name,
                           cut == H5IN_MASK ? "a mask has the axes sample and slot"
                                            : "offsets and counts have one axis");
    if (cut == H5IN_MASK) cutter->slots = shape->length[shape->ndim > 1];
  }
  return SHARDEAL_OK;
}

/* A length that several arrays must share. */
typedef struct tally {
  const char *path; /* of the first to give it; NULL before that */
  int64_t length;
} tally;

static shardeal_status vote(tally *common, const h5in_source *source, const char *unit,
                            shardeal_error *error) {
  if (!source->path) return SHARDEAL_OK;
  if (!common->path) *common = (tally){source->path, source->shape.length[0]};
  if (common->length == source->shape.length[0]) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "unequal length: '%s' has %" PRId64 " %s, but '%s' has %" PRId64,
                       source->path, source->shape.length[0], unit, common->path, common->length);
}

static shardeal_status count_flat_rows(h5in_group *group, int level, shardeal_error *error) {
  tally rows = {NULL, -1};
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < group->mapping->field_count; f++)
    if (group->arrays[f].form == H5IN_FLAT && group->mapping->fields[f].level == level)
      status = vote(&rows, &group->arrays[f].source, "rows", error);
  group->cutters[level].flat_rows = rows.length;
  return status;
}

/* Offsets have an entry for each sample's start, and may have one more for the last one's end. */
static shardeal_status vote_by_offsets(tally *samples, const h5in_cutter *cutter,
                                       shardeal_error *error) {
  const h5in_source *offsets = &cutter->sources[H5IN_OFFSETS];
  if (!offsets->path) return SHARDEAL_OK;
  int64_t entries = offsets->shape.length[0];
  if (!samples->path) *samples = (tally){offsets->path, entries - (entries > 0)};
  bool knows_end = cutter->flat_rows >= 0 || cutter->sources[H5IN_COUNTS].path;
  if (entries - 1 == samples->length || (entries == samples->length && knows_end))
    return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "unequal length: the offsets '%s' have %" PRId64
                       " entries, but '%s' has %" PRId64 " samples",
                       offsets->path, entries, samples->path, samples->length);
}

static shardeal_status count_samples(h5in_group *group, shardeal_error *error) {
  const h5in_mapping *mapping = group->mapping;
  tally samples = {NULL, 1};
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < mapping->field_count; f++)
    if (group->arrays[f].form == H5IN_STACKED)
      status = vote(&samples, &group->arrays[f].source, "samples", error);
  for (int l = 0; !status && l < mapping->level_count; l++) {
    const h5in_source *cuts = group->cutters[l].sources;
    status = vote(&samples, &cuts[H5IN_COUNTS], "samples", error);
    if (!status && cuts[H5IN_MASK].shape.ndim > 1)
      status = vote(&samples, &cuts[H5IN_MASK], "samples", error);
  }
  for (int l = 0; !status && l < mapping->level_count; l++)
    status = vote_by_offsets(&samples, &group->cutters[l], error);
  group->samples = samples.length;
  return status;
}

shardeal_status h5in_group_open(hid_t file, const char *path, const h5in_mapping *mapping,
                                h5in_group *group, shardeal_error *error) {
  *group = (h5in_group){.mapping = mapping};
  hid_t handle = H5Oopen(file, path, H5P_DEFAULT);
  shardeal_status status = h5in_check(handle, "open", path, error);
  group->arrays = import_allocate(mapping->field_count, sizeof *group->arrays, &status, error);
  group->cutters = import_allocate(mapping->level_count, sizeof *group->cutters, &status, error);
  for (int f = 0; !status && f < mapping->field_count; f++)
    status = open_array(handle, mapping, &mapping->fields[f], &group->arrays[f], error);
  for (int l = 0; !status && l < mapping->level_count; l++) {
    status = open_cutter(handle, mapping, &mapping->levels[l], &group->cutters[l], error);
    if (!status) status = count_flat_rows(group, l, error);
  }
  h5in_release(handle);
  return status ? status : count_samples(group, error);
}

void h5in_group_close(h5in_group *group) {
  for (int f = 0; group->arrays && f < group->mapping->field_count; f++)
    h5in_source_close(&group->arrays[f].source);
  for (int l = 0; group->cutters && l < group->mapping->level_count; l++) {
    for (int cut = 0; cut < H5IN_CUTS; cut++) h5in_source_close(&group->cutters[l].sources[cut]);
    import_buffer_free(&group->cutters[l].room);
  }
  free(group->arrays);
  free(group->cutters);
  *group = (h5in_group){0};
}
