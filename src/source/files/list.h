/* The inside of a source that is a list of HDF5 files. Its parts are the files. */
#pragma once

#include "cluster/cluster.h"
#include "hdf5/reader.h"
#include "source/files/files.h"

#include <sys/stat.h>

/* See links.c. */
typedef struct shd_links {
  shd_buffer words;
  int64_t length;  /* in words */
  int64_t *starts; /* by file: its first link's word */
} shd_links;

typedef struct shd_files {
  shd_source source;
  int64_t *versions; /* by file: a hash of some of its bytes, the same for all its copies */
  int64_t *stamps;   /* by file: see stamp.c */
  int64_t *rows;     /* by file, and then by the catalog's levels */
  uint64_t changes;  /* the sum of a hash of each stamp and its time of status change */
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

/* stamp.c */
int64_t shd_stamp_of(const struct stat *info);

/* Collective and agreed. Comes before the first read. */
shardeal_status shd_stamp_files(shd_cluster *cluster, shd_files *files, shardeal_error *error);

/* For more files, after that. The first gives 0 where the file with this number is another rank's
 * to stamp. The second is collective and agreed, and fills those in by a bitwise or. */
int64_t shd_stamp_in_turn(const shd_cluster *cluster, shd_files *files, int64_t number,
                          const char *path);
shardeal_status shd_stamps_share(shd_cluster *cluster, shardeal_status status,
                                 const shd_files *files, int64_t *words, int64_t count,
                                 shardeal_error *error);

/* Collective and agreed. Sets the source's identity, once all is stamped and surveyed. */
shardeal_status shd_identify_files(shd_cluster *cluster, shardeal_status status, shd_files *files,
                                   shardeal_error *error);

/* links.c. Local. Finds the links of a file that this rank describes. Files must come in rising
 * order. */
shardeal_status shd_links_find(shd_files *files, int file, shd_reader *reader,
                               const shardeal_schema *catalog, shardeal_error *error);

/* Collective and agreed. Gives every rank all the links, with its host's stamps. */
shardeal_status shd_links_share(shd_cluster *cluster, shardeal_status status, shd_files *files,
                                shardeal_error *error);

/* Fails if a file behind these rows has changed. `number` counts the fields of `schema`, and then
 * its levels. */
shardeal_status shd_links_check(const shd_files *files, int file, const shardeal_schema *schema,
                                int number, shd_range rows, shardeal_error *error);

/* survey.c. Collective and agreed. Completes the source, but for its fingerprints. Each file is
 * described by one rank. */
shardeal_status shd_files_survey(shd_team *job, shd_files *files, const shd_settings *settings,
                                 shd_opened_files *opened, shd_notes *notes, shardeal_error *error);
