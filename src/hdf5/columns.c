#include "hdf5/columns.h"

#include "base/arithmetic.h"
#include "hdf5/types.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SMALLEST_CHUNK 4096
#define LARGEST_CHUNK (4 * SHD_MIB)
#define LARGEST_GZIP_CHUNK (SHD_MIB / 4) /* a reader inflates a whole one for a single row */

bool shd_paths_clash(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return (!*a && (!*b || *b == '/')) || (!*b && *a == '/');
}

static shardeal_status check_names(const shardeal_schema *schema, shardeal_error *error) {
  if (!schema || schema->field_count + schema->level_count == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the schema has no field and no level");
  for (int f = 0; f < schema->field_count; f++) {
    const char *name = schema->fields[f].name;
    if (shd_paths_clash(name, SHD_STRINGS_GROUP))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "'%s' can't name a field: '" SHD_STRINGS_GROUP "' is reserved", name);
    for (int other = 0; other < f; other++)
      if (shd_paths_clash(name, schema->fields[other].name))
        return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                             "the fields '%s' and '%s' can't be in one file: a name is a path, and "
                             "can't be both an array and a group",
                             schema->fields[other].name, name);
  }
  return SHARDEAL_OK;
}

static void describe_column(const shardeal_field *field, const char *group, shd_column *column) {
  *column = (shd_column){
      .type = field->type,
      .level = field->level,
      .shape = {.ndim = field->ndim + 1, .item_bytes = (int64_t)shardeal_type_size(field->type)},
      .row_bytes = shd_field_row_bytes(field)};
  snprintf(column->path, sizeof column->path, "%s%s", group, field->name);
  for (int axis = 0; axis < field->ndim; axis++)
    column->shape.length[axis + 1] = (hsize_t)field->shape[axis];
}

shardeal_status shd_columns_init(shd_columns *layout, const shardeal_schema *schema,
                                 shardeal_error *error) {
  shardeal_status status = check_names(schema, error);
  if (!status) status = shardeal_schema_copy(schema, &layout->schema, error);
  if (status) return status;
  layout->items =
      shd_allocate(schema->field_count + schema->level_count, sizeof(shd_column), &status, error);
  for (int f = 0; !status && f < schema->field_count; f++)
    describe_column(&schema->fields[f], "", &layout->items[layout->count++]);
  for (int l = 0; !status && l < schema->level_count; l++) {
    shardeal_field offsets = {
        .type = SHARDEAL_INT64, .level = SHARDEAL_PER_SAMPLE, .row_elements = 1};
    memcpy(offsets.name, schema->levels[l], sizeof offsets.name);
    describe_column(&offsets, SHD_OFFSETS_GROUP "/", &layout->items[layout->count++]);
  }
  return status;
}

void shd_columns_free(shd_columns *layout) {
  shardeal_schema_destroy(layout->schema);
  free(layout->items);
  for (shd_number *next; layout->numbers; layout->numbers = next) {
    next = layout->numbers->next;
    free(layout->numbers);
  }
}

shardeal_status shd_columns_set_number(shd_columns *layout, int field, const char *name,
                                       double value, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_number **at = &layout->numbers;
  while (*at && ((*at)->field != field || strcmp((*at)->name, name) != 0)) at = &(*at)->next;
  if (!*at) *at = shd_allocate(1, sizeof **at + strlen(name) + 1, &status, error);
  if (!*at) return status;
  memcpy((*at)->name, name, strlen(name) + 1);
  (*at)->field = field;
  (*at)->value = value;
  return SHARDEAL_OK;
}

static shardeal_status write_attribute(hid_t object, const char *name, hid_t type,
                                       const void *value, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hid_t space = shd_hdf5_handle(H5Screate(H5S_SCALAR), &status, error);
  hid_t attribute = shd_hdf5_handle(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT),
                                    &status, error);
  if (!status) status = shd_hdf5(H5Awrite(attribute, type, value), error);
  shd_hdf5_release(attribute);
  shd_hdf5_release(space);
  return status;
}

static shardeal_status write_numbers(const shd_columns *layout, int field, hid_t object,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (const shd_number *number = layout->numbers; !status && number; number = number->next)
    if (number->field == field && !isnan(number->value))
      status = write_attribute(object, number->name, H5T_NATIVE_DOUBLE, &number->value, error);
  return status;
}

static shardeal_status write_texts(const shardeal_schema *schema, const shardeal_field *field,
                                   hid_t array, shardeal_error *error) {
  shardeal_indexes indexes = shardeal_schema_indexes(schema, field);
  shardeal_role_text role = shardeal_field_role_text(field);
  const shardeal_field *flag = shardeal_schema_field(schema, field->presence);
  const struct {
    const char *name, *text;
    bool is_needed; /* even if it is empty */
  } texts[] = {{SHD_LEVEL_ATTRIBUTE, shardeal_schema_level(schema, field->level), false},
               {SHD_INDEXES_ATTRIBUTE, indexes.text, false},
               {SHD_UNITS_ATTRIBUTE, field->units, false},
               {SHD_ROLE_ATTRIBUTE, role.text, false},
               {SHD_PRESENCE_ATTRIBUTE, flag ? flag->name : "",
                shd_flag_by_name(schema, (int)(field - schema->fields)) >= 0},
               {SHD_GRID_ATTRIBUTE, field->grid, false}};
  shardeal_status status = SHARDEAL_OK;
  hid_t type = shd_text_type(&status, error);
  for (size_t i = 0; !status && i < sizeof texts / sizeof *texts; i++)
    if (texts[i].text && (*texts[i].text || texts[i].is_needed))
      status = write_attribute(array, texts[i].name, type, (const void *)&texts[i].text, error);
  shd_hdf5_release(type);
  return status;
}

/* The last chunk takes its full size on disk, so chunks are a small part of what is there. */
static shd_shape choose_chunk(const shd_columns *layout, const shd_column *column, bool is_final) {
  int64_t bytes = shd_multiply(column->rows, column->row_bytes);
  int64_t smallest = shd_max(SMALLEST_CHUNK, LARGEST_GZIP_CHUNK / layout->count);
  int64_t largest = layout->gzip ? LARGEST_GZIP_CHUNK : LARGEST_CHUNK;
  int64_t wanted = is_final ? bytes : shd_max(bytes / 16, column->row_bytes);
  shd_shape chunk = shd_shape_box(&column->shape, shd_clamp(wanted, smallest, largest));
  if (is_final) chunk.length[0] = (hsize_t)shd_min((int64_t)chunk.length[0], column->rows);
  return chunk;
}

static shardeal_status choose_storage(const shd_columns *layout, shd_column *column, bool is_final,
                                      hid_t creation, shardeal_error *error) {
  shardeal_status status = shd_hdf5(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), error);
  bool is_empty = column->rows == 0 || column->row_bytes == 0;
  if (status || (is_final && (!layout->gzip || is_empty))) return status;
  shd_shape chunk = choose_chunk(layout, column, is_final);
  column->chunk_bytes = (int64_t)chunk.length[0] * shd_shape_row_bytes(&chunk);
  status = shd_hdf5(H5Pset_chunk(creation, chunk.ndim, chunk.length), error);
  /* MPI-IO can't allocate a chunk while writing it. */
  if (!status && !is_final)
    status = shd_hdf5(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), error);
  if (!status && layout->gzip) status = shd_hdf5(H5Pset_shuffle(creation), error);
  if (!status && layout->gzip)
    status = shd_hdf5(H5Pset_deflate(creation, (unsigned)layout->gzip), error);
  return status;
}

static hid_t make_space(const shd_column *column, bool is_final) {
  shd_shape now = column->shape, most = column->shape;
  if (is_final) now.length[0] = (hsize_t)column->rows;
  /* A chunk is never empty, so it only fits an empty axis that may grow. */
  for (int axis = 0; axis < most.ndim; axis++)
    if (most.length[axis] == 0) most.length[axis] = H5S_UNLIMITED;
  return H5Screate_simple(now.ndim, now.length, is_final ? NULL : most.length);
}

hid_t shd_array_create(hid_t file, const char *path, hid_t type, hid_t space, hid_t creation,
                       shardeal_status *status, shardeal_error *error) {
  hid_t linking = shd_hdf5_handle(H5Pcreate(H5P_LINK_CREATE), status, error);
  if (!*status) *status = shd_hdf5(H5Pset_create_intermediate_group(linking, 1), error);
  /* Without time stamps, the same appends give the same bytes. */
  if (!*status) *status = shd_hdf5(H5Pset_obj_track_times(creation, false), error);
  hid_t array = H5I_INVALID_HID;
  if (!*status)
    array = shd_hdf5_handle(H5Dcreate2(file, path, type, space, linking, creation, H5P_DEFAULT),
                            status, error);
  shd_hdf5_release(linking);
  return array;
}

static shardeal_status create_column(shd_columns *layout, int number, hid_t file, bool is_final,
                                     shardeal_error *error) {
  shd_column *column = &layout->items[number];
  shardeal_status status = SHARDEAL_OK;
  hid_t type = shd_type_to_hdf5(column->type, &status, error);
  hid_t space = shd_hdf5_handle(make_space(column, is_final), &status, error);
  hid_t creation = shd_hdf5_handle(H5Pcreate(H5P_DATASET_CREATE), &status, error);
  if (!status) status = choose_storage(layout, column, is_final, creation, error);
  hid_t array = shd_array_create(file, column->path, type, space, creation, &status, error);
  const shardeal_field *field = shardeal_schema_field(layout->schema, number);
  if (!status && field) status = write_texts(layout->schema, field, array, error);
  if (!status) status = write_numbers(layout, number, array, error);
  shd_hdf5_release(array);
  shd_hdf5_release(creation);
  shd_hdf5_release(space);
  shd_hdf5_release(type);
  return shd_in_context(error, status, "can't make the array '%s'", column->path);
}

shardeal_status shd_columns_create(shd_columns *layout, hid_t file, bool is_final,
                                   shardeal_error *error) {
  const int64_t format = SHD_FORMAT;
  shardeal_status status =
      write_attribute(file, SHD_FORMAT_ATTRIBUTE, H5T_NATIVE_INT64, &format, error);
  if (!status) status = write_numbers(layout, SHD_ON_ROOT, file, error);
  for (int c = 0; !status && c < layout->count; c++)
    status = create_column(layout, c, file, is_final, error);
  return status;
}
