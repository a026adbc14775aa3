#include "hdf5/string_lists.h"

#include "base/arithmetic.h"
#include "hdf5/file.h"
#include "hdf5/output.h"
#include "hdf5/types.h"

#include <shardeal/writer.h>
#include <stdio.h>
#include <string.h>

/* Generous bounds for what HDF5 adds to a string, and to a list. */
#define STRING_OVERHEAD 96
#define LIST_OVERHEAD 8192

struct shd_string_list {
  shd_string_list *next;
  char path[SHD_PATH_SIZE];
  char **strings;
  int64_t count;
};

static shardeal_status make_path(const char *name, char *path, shardeal_error *error) {
  if (!name) name = "";
  int length = snprintf(path, SHD_PATH_SIZE, SHD_STRINGS_GROUP "/%s/", name);
  if (strlen(name) > SHARDEAL_MAX_NAME || strstr(path, "//") || strstr(path, "/./"))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "'%.60s' can't name a list of strings: a name is a path of at most %d "
                         "bytes, no part of which is empty or '.'",
                         name, SHARDEAL_MAX_NAME);
  path[length - 1] = '\0';
  return SHARDEAL_OK;
}

shardeal_status shd_string_lists_add(shd_string_list **lists, const char *name,
                                     const char *const *strings, int64_t count,
                                     shardeal_error *error) {
  shd_string_list list = {.next = *lists, .count = count};
  shardeal_status status = make_path(name, list.path, error);
  if (status) return status;
  if (count < 0 || (count > 0 && !strings))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the list '%s' has no strings", name);
  for (const shd_string_list *other = *lists; other; other = other->next)
    if (shd_paths_clash(list.path, other->path))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "the list of strings '%s' clashes with an earlier one, '%s'", name,
                           other->path + sizeof SHD_STRINGS_GROUP);
  list.strings = shd_duplicate_texts(strings, count, &status, error);
  shd_string_list *added = shd_duplicate(&list, 1, sizeof list, &status, error);
  if (added)
    *lists = added;
  else
    free((void *)list.strings);
  return status;
}

static bool has_list(const shd_string_list *lists, const char *kind, const char *name) {
  char path[SHD_PATH_SIZE];
  snprintf(path, sizeof path, SHD_STRINGS_GROUP "/%s%s", kind, name);
  while (lists && strcmp(lists->path, path) != 0) lists = lists->next;
  return lists;
}

shardeal_status shd_string_lists_complete(shd_string_list **lists, const shardeal_schema *schema,
                                          shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    if (!field->categories || has_list(*lists, SHD_CATEGORIES_LIST, field->name) ||
        has_list(*lists, SHD_VOCABULARY_LIST, field->name))
      continue;
    char name[SHD_PATH_SIZE];
    snprintf(name, sizeof name, SHD_CATEGORIES_LIST "%s", field->name);
    status = shd_string_lists_add(lists, name, field->categories, field->category_count, error);
  }
  return status;
}

void shd_string_lists_free(shd_string_list *lists) {
  for (shd_string_list *next; lists; lists = next) {
    next = lists->next;
    free((void *)lists->strings);
    free(lists);
  }
}

static shardeal_status write_list(const shd_string_list *list, hid_t file, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hsize_t count = (hsize_t)list->count;
  hid_t type = shd_text_type(&status, error);
  hid_t space = shd_hdf5_handle(H5Screate_simple(1, &count, NULL), &status, error);
  hid_t creation = shd_hdf5_handle(H5Pcreate(H5P_DATASET_CREATE), &status, error);
  hid_t array = shd_array_create(file, list->path, type, space, creation, &status, error);
  if (!status)
    status = shd_hdf5(
        H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (const void *)list->strings), error);
  if (!status) status = shd_hdf5(H5Dflush(array), error);
  shd_hdf5_release(array);
  shd_hdf5_release(creation);
  shd_hdf5_release(space);
  shd_hdf5_release(type);
  return status;
}

shardeal_status shd_string_lists_write(const shd_string_list *lists, const shd_draft *draft,
                                       shardeal_error *error) {
  if (!lists) return SHARDEAL_OK;
  int64_t bytes = 0;
  for (const shd_string_list *list = lists; list; list = list->next) {
    bytes += LIST_OVERHEAD;
    for (char **text = list->strings; *text; text++)
      bytes += 2 * (int64_t)strlen(*text) + STRING_OVERHEAD;
  }
  hid_t file;
  shardeal_status status = shd_output_reopen(draft, bytes, &file, error);
  for (const shd_string_list *list = lists; !status && list; list = list->next)
    status = write_list(list, file, error);
  return shd_output_close_file(file, status, error);
}

static shardeal_status count_strings(hid_t array, int64_t *count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  hid_t space = shd_hdf5_handle(H5Dget_space(array), &status, error);
  *count = status ? 0 : H5Sget_simple_extent_npoints(space);
  shd_hdf5_release(space);
  if (!status && (hsize_t)*count > H5Dget_storage_size(array))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "it claims more strings than it stores");
  return status;
}

static shardeal_status read_list(hid_t array, char ***strings, int64_t *count,
                                 shardeal_error *error) {
  shardeal_status status = count_strings(array, count, error);
  char **read = shd_allocate(*count, sizeof *read, &status, error);
  hid_t type = shd_text_type(&status, error);
  if (!status)
    status = shd_hdf5(H5Dread(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (void *)read), error);
  if (!status) *strings = shd_duplicate_texts((const char *const *)read, *count, &status, error);
  for (int64_t i = 0; read && i < *count; i++) H5free_memory(read[i]);
  free((void *)read);
  shd_hdf5_release(type);
  return status;
}

shardeal_status shd_string_list_read(hid_t file, const char *kind, const char *name,
                                     char ***strings, int64_t *count, shardeal_error *error) {
  char path[SHD_PATH_SIZE];
  snprintf(path, sizeof path, SHD_STRINGS_GROUP "/%s%s", kind, name);
  *strings = NULL;
  *count = 0;
  hid_t array = H5Dopen2(file, path, H5P_DEFAULT);
  shardeal_status status = array < 0 ? SHARDEAL_OK : read_list(array, strings, count, error);
  if (status) *count = 0;
  shd_hdf5_release(array);
  return shd_in_context(error, status, "list '%s%s'", kind, name);
}

shardeal_status shardeal_read_strings(const char *path, const char *name, char ***strings,
                                      int64_t *count, shardeal_error *error) {
  *strings = NULL;
  *count = 0;
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  hid_t file = H5I_INVALID_HID;
  shardeal_status status = make_path(name, (char[SHD_PATH_SIZE]){0}, error);
  if (!status) status = shd_file_open(path, &file, error);
  if (!status) status = shd_string_list_read(file, "", name, strings, count, error);
  if (!status && !*strings)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "it has no list of strings '%s'", name);
  shd_hdf5_release(file);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", path);
}
