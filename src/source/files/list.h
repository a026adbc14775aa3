/* The inside of a source that is a list of HDF5 files. Its parts are the files. */
#ifndef SHD_FILE_LIST_H
#define SHD_FILE_LIST_H

#include "source/files/files.h"

/* See links.h. */
typedef struct shd_links {
  shd_buffer words;
  int64_t length;  /* in words */
  int64_t *starts; /* by file: its first link's word */
} shd_links;

typedef struct shd_files {
  shd_source source;
  int64_t *versions; /* by file: a hash of some of its bytes, the same for all its copies */
  int64_t *stamps;   /* by file: see stamp.h */
  int64_t *rows;     /* by file, and then by the catalog's levels */
  shd_links links;
  bool divides_stamps; /* among the ranks of this machine */
  bool decodes, fills_unwritten;
} shd_files;

static inline const char *shd_file_path(const shd_files *files, int file) {
  return files->source.part_names[file];
}

static inline shd_range shd_file_range(const shd_files *files, int file) {
  return (shd_range){files->source.part_starts[file], files->source.part_starts[file + 1]};
}

static inline int64_t shd_file_samples(const shd_files *files, int file) {
  return files->source.part_starts[file + 1] - files->source.part_starts[file];
}

static inline int shd_file_of(const shd_files *files, shd_id id) {
  return (int)shd_find_run(files->source.part_starts, files->source.part_count, id);
}

/* A file's rows on the levels of `schema`, a part of the catalog. */
static inline void shd_file_rows(const shd_files *files, int file, const shardeal_schema *schema,
                                 int64_t *rows) {
  const shardeal_schema *catalog = files->source.catalog;
  shd_rows_by_name(catalog, files->rows + (int64_t)file * catalog->level_count, schema, rows);
}

#define SHD_STORED_UNLIKE UINT8_MAX /* for the stored type of a field, where files differ in it */

#endif
