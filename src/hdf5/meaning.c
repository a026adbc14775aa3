/* What a file's attributes and lists of strings say that its fields mean. Local. */

#include "base/categories.h"
#include "base/hash.h"
#include "base/roles.h"
#include "hdf5/format.h"
#include "hdf5/listing.h"
#include "hdf5/string_lists.h"

#include <stdio.h>
#include <string.h>

static shardeal_status take_list(hid_t file, const char *kind, const char *name,
                                 shardeal_field *field, shardeal_error *error) {
  char **names;
  int64_t count;
  shardeal_status status = shd_string_list_read(file, kind, name, &names, &count, error);
  if (names) status = shd_categories_set(field, (const char *const *)names, count, error);
  free((void *)names);
  return status;
}

/* A row of several columns stands for their names, and for the categories of each. */
static shardeal_status hash_columns(hid_t file, char *const *columns, int64_t count,
                                    shardeal_field *field, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  uint64_t hash = 0;
  for (int64_t c = 0; !status && c < count; c++) {
    shardeal_field column = {0};
    hash = shd_hash_text(hash, columns[c]);
    if (!shardeal_type_is_float(field->type))
      status = take_list(file, SHD_CATEGORIES_LIST, columns[c], &column, error);
    if (column.categories)
      hash = shd_hash_bytes(hash, *column.categories, (size_t)shd_categories_bytes(&column));
    shd_categories_release(&column);
  }
  snprintf(field->grid, sizeof field->grid, "%016" PRIx64 " the columns and their categories",
           hash);
  return status;
}

static shardeal_status read_lists(hid_t file, shardeal_field *field, shardeal_error *error) {
  char **columns;
  int64_t count;
  shardeal_status status =
      shd_string_list_read(file, SHD_COLUMNS_LIST, field->name, &columns, &count, error);
  if (count > 1) status = hash_columns(file, columns, count, field, error);
  const char *kinds[] = {SHD_CATEGORIES_LIST, SHD_VOCABULARY_LIST, SHD_CATEGORIES_LIST};
  const char *names[] = {field->name, field->name, count == 1 ? *columns : NULL};
  for (int i = 0; !status && !field->categories && !field->index_count && i < 3 && names[i]; i++)
    status = take_list(file, kinds[i], names[i], field, error);
  free((void *)columns);
  return status;
}

/* netCDF's time may have any name, and its units say since when. */
static bool counts_time(const shd_entry *entry, const shardeal_field *field) {
  return entry->conventions.is_scale && strstr(field->units, " since ") &&
         shd_role_fits(SHARDEAL_TIME, field);
}

shardeal_status shd_meaning_read(hid_t file, const shd_listing *listing, shardeal_schema *schema,
                                 shardeal_error *error) {
  bool has_lists = H5Lexists(file, SHD_STRINGS_GROUP, H5P_DEFAULT) > 0;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < schema->field_count; f++) {
    shardeal_field *field = &schema->fields[f];
    const shd_entry *entry = shd_listing_find(listing, field->name);
    const char *role = entry->role, *flag = entry->presence;
    if (counts_time(entry, field)) field->role = SHARDEAL_TIME;
    if (role) status = shardeal_schema_set_role(schema, field->name, role, error);
    if (!status && flag)
      status = shardeal_schema_set_presence(schema, field->name,
                                            shd_field_named(schema, flag) ? flag : NULL, error);
    if (!status)
      status = shardeal_schema_set_grid(schema, field->name, entry->conventions.grid, error);
    if (!status && has_lists) status = read_lists(file, field, error);
  }
  return status == SHARDEAL_ERROR_ARGUMENT ? SHARDEAL_ERROR_DATA : status;
}
