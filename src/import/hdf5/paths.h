/* Lists of paths inside a file. */
#pragma once

#include "import/hdf5/source.h"

/* Starts out zeroed. */
typedef struct h5in_paths {
  import_buffer items; /* char * */
  int64_t count;
} h5in_paths;

static inline const char *h5in_path(const h5in_paths *paths, int64_t number) {
  return ((char **)paths->items.data)[number];
}

/* Adds "PARENT/NAME". */
shardeal_status h5in_paths_add(h5in_paths *paths, const char *parent, const char *name,
                               shardeal_error *error);

/* Adds the paths of a group's links, in natural order: "_2" before "_10". The root's path is "". */
shardeal_status h5in_paths_list(h5in_paths *paths, hid_t file, const char *group,
                                shardeal_error *error);

/* Adds the groups that a pattern matches, in natural order; or the arrays, if it matches no group.
 * '*', '?' and '[...]' work as in a shell, within one part of a path. */
shardeal_status h5in_paths_match(h5in_paths *paths, hid_t file, const char *pattern,
                                 shardeal_error *error);

void h5in_paths_free(h5in_paths *paths);

/* H5I_GROUP, H5I_DATASET or something else, also for a link that leads nowhere. */
H5I_type_t h5in_kind(hid_t file, const char *path);
