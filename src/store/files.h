/* A list of HDF5 files as one source. */
#ifndef SHD_FILES_H
#define SHD_FILES_H

#include "base/settings.h"
#include "hdf5/reader.h"
#include "store/source.h"

typedef struct shd_files {
  shd_source source;
  int count;
  char **paths;
  int64_t *starts; /* count + 1 ids */
  /* For each file its version, and then its rows on each of the catalog's levels. */
  int64_t *facts;
  int64_t share_first, share_end; /* what `scan` visits */
  int64_t slab_bytes;             /* of one read; the data set sets it */
} shd_files;

/* Collective and agreed. Each file is described by one rank. `chosen` gets the part of the catalog
 * that the settings choose. Close `files` through its source, also after a failure. */
shardeal_status shd_files_open(shd_team *job, shardeal_status status, const char *const *paths,
                               int count, const shd_settings *settings, shd_files **files,
                               shardeal_schema **chosen, shd_notes *notes, shardeal_error *error);

static inline int64_t *shd_file_facts(const shd_files *files, int file) {
  return files->facts + (int64_t)file * (1 + files->source.catalog->level_count);
}

/* A file's rows on the levels of `schema`, a part of the catalog. */
static inline void shd_file_rows(const shd_files *files, int file, const shardeal_schema *schema,
                                 int64_t *rows) {
  shd_rows_by_name(files->source.catalog, shd_file_facts(files, file) + 1, schema, rows);
}

/* Collective and agreed. Sets the source's fingerprint. */
shardeal_status shd_files_fingerprint(shd_team *job, shardeal_status status, shd_files *files,
                                      shardeal_error *error);

/* Local. Where a shard starts, if `shards` of them hold about the same bytes of `schema`. The local
 * shuffle's order rests on this, so it must never change. */
shardeal_status shd_files_shard_start(const shd_files *files, const shardeal_schema *schema,
                                      int shard, int shards, int64_t *start, shardeal_error *error);

#endif
