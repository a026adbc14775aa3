#include "import/hdf5/paths.h"

#include "import/text/words.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shardeal_status h5in_paths_add(h5in_paths *paths, const char *parent, const char *name,
                               shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  size_t size = strlen(parent) + strlen(name) + 2;
  char **path = import_buffer_extend(&paths->items, 1, sizeof *path, &status, error);
  if (!path || !(*path = import_allocate(1, size, &status, error))) return status;
  snprintf(*path, size, "%s/%s", parent, name);
  paths->count++;
  return SHARDEAL_OK;
}

void h5in_paths_free(h5in_paths *paths) {
  for (int64_t i = 0; i < paths->count; i++) free(((char **)paths->items.data)[i]);
  import_buffer_free(&paths->items);
  *paths = (h5in_paths){0};
}

static int compare_naturally(const void *a, const void *b) {
  return text_compare_naturally(*(char *const *)a, *(char *const *)b);
}

typedef struct listing {
  h5in_paths *paths;
  const char *group;
  shardeal_error *error;
  shardeal_status status;
} listing;

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  (void)group, (void)link;
  listing *list = context;
  list->status = h5in_paths_add(list->paths, list->group, name, list->error);
  return list->status != SHARDEAL_OK;
}

shardeal_status h5in_paths_list(h5in_paths *paths, hid_t file, const char *group,
                                shardeal_error *error) {
  int64_t before = paths->count;
  listing list = {paths, group, error, SHARDEAL_OK};
  const char *path = *group ? group : "/";
  herr_t result = H5Literate_by_name(file, path, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link,
                                     &list, H5P_DEFAULT);
  if (paths->count > before)
    qsort((void *)((char **)paths->items.data + before), (size_t)(paths->count - before),
          sizeof(char *), compare_naturally);
  return list.status ? list.status : h5in_check(result, "list", path, error);
}

H5I_type_t h5in_kind(hid_t file, const char *path) {
  hid_t object = H5Oopen(file, path, H5P_DEFAULT);
  H5I_type_t kind = object > 0 ? H5Iget_type(object) : H5I_BADID;
  h5in_release(object);
  return kind;
}

/* Adds the objects of one kind that the rest of a pattern matches. */
static shardeal_status match_inside(h5in_paths *paths, hid_t file, const char *group,
                                    const char *pattern, H5I_type_t wanted, shardeal_error *error) {
  char part[SHARDEAL_MESSAGE_SIZE];
  size_t length = strcspn(pattern, "/");
  snprintf(part, sizeof part, "%.*s", (int)length, pattern);
  const char *rest = pattern + length + strspn(pattern + length, "/");
  h5in_paths links = {0};
  shardeal_status status = h5in_paths_list(&links, file, group, error);
  for (int64_t i = 0; !status && i < links.count; i++) {
    const char *path = h5in_path(&links, i), *name = path + strlen(group) + 1;
    if (strcmp(part, name) != 0 && fnmatch(part, name, 0) != 0) continue;
    H5I_type_t kind = h5in_kind(file, path);
    if (kind == H5I_BADID)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "'%s' can't be opened: it is damaged, a newer HDF5 wrote it, or it is "
                             "a link that leads nowhere",
                             path);
    if (*rest && kind == H5I_GROUP) status = match_inside(paths, file, path, rest, wanted, error);
    if (!*rest && kind == wanted) status = h5in_paths_add(paths, group, name, error);
  }
  h5in_paths_free(&links);
  return status;
}

shardeal_status h5in_paths_match(h5in_paths *paths, hid_t file, const char *pattern,
                                 shardeal_error *error) {
  pattern += strspn(pattern, "/");
  if (!*pattern) return h5in_paths_add(paths, "", "", error);
  int64_t before = paths->count;
  shardeal_status status = match_inside(paths, file, "", pattern, H5I_GROUP, error);
  if (status || paths->count > before) return status;
  return match_inside(paths, file, "", pattern, H5I_DATASET, error);
}
