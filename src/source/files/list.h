/* The inside of a source that is a list of HDF5 files. Its parts are the files. */
#pragma once

#include "base/hash.h"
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

/* Where the arrays of the first file's fields and levels lie in each file. See places.c. */
typedef struct shd_places {
  int count;
  uint64_t *keys;               /* of those arrays */
  shd_place *all;               /* by file, and then by key */
  shardeal_decoding *decodings; /* likewise, and zeroed where values stay. NULL if all do */
  int64_t *first_chunks;        /* likewise: the number of its first among the chunks of all */
  atomic_llong *chunk_starts;   /* 0 until one is looked up */
} shd_places;

typedef struct shd_files {
  shd_source source;
  int64_t *versions;     /* by file: a hash of some of its bytes, the same for all its copies */
  int64_t *stamps;       /* by file: see stamp.c */
  int64_t *rows;         /* by file, and then by the catalog's levels */
  uint64_t changes;      /* the sum of a hash of each stamp and its time of status change */
  atomic_llong *checked; /* by file: its time of status change when its version was last checked */
  shd_links links;
  shd_places places;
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

/* Tells an array by its name, since numbers differ between schemas. `number` counts the fields, and
 * then the levels. */
static inline uint64_t shd_array_key(const shardeal_schema *schema, int number) {
  int level = number - schema->field_count;
  return shd_hash_text(level < 0, level < 0 ? schema->fields[number].name : schema->levels[level]);
}

#define SHD_STORED_UNLIKE UINT8_MAX /* for the stored type of a field, where files differ in it */

/* stamp.c */
int64_t shd_stamp_of(const struct stat *info);

/* Follows reads of a file, and passes their status through unless the file has changed. */
shardeal_status shd_check_file(const shd_files *files, int file, int descriptor,
                               shardeal_status status, shardeal_error *error);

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

/* places.c. Local: makes room for the arrays of the first file; and finds those of a file that this
 * rank describes. */
shardeal_status shd_places_open(shd_files *files, const shardeal_schema *first,
                                shardeal_error *error);
shardeal_status shd_places_find(shd_files *files, int file, shd_reader *reader,
                                const shardeal_schema *catalog, shardeal_error *error);

/* Collective, and not agreed. Gives every rank all the places. */
shardeal_status shd_places_share(shd_team *job, shardeal_status status, shd_files *files,
                                 shardeal_error *error);
void shd_places_free(shd_places *places);

/* The number of a schema's array among the keys; -1 if the first file lacks it. */
int shd_places_number(const shd_places *places, const shardeal_schema *schema, int number);

shardeal_status shd_files_find_access(const shd_source *source, const shardeal_schema *wanted,
                                      shd_access *access, shardeal_error *error);

/* direct.c. For arrays with direct access. */
shardeal_status shd_direct_start_reading(const shd_files *files, const shardeal_schema *wanted,
                                         shd_reading **reading, shardeal_error *error);

/* slab.c. Checks `count` + 1 offsets of a level, from those of the file's sample `first` on. */
shardeal_status shd_check_offsets(const shd_files *files, int file, const char *level,
                                  const int64_t *offsets, int64_t first, int64_t count,
                                  int64_t total, shardeal_error *error);

/* survey.c. Collective and agreed. Completes the source, but for its fingerprints. Each file is
 * described by one rank. */
shardeal_status shd_files_survey(shd_team *job, shd_files *files, const shd_settings *settings,
                                 shd_opened_files *opened, shd_notes *notes, shardeal_error *error);
