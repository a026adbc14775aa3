/* Reading ranges of samples from files through HDF5, a bounded slab at a time. Offsets and indices
 * are checked, and so is that the file is still the one that was opened. */
#pragma once

#include "hdf5/reader.h"
#include "source/files/list.h"

/* Zeroed but for `files` and `wanted` at the start. It keeps its last file open. */
typedef struct shd_slab {
  shd_reading reading;
  const shd_files *files;
  const shardeal_schema *wanted;
  int file;
  shd_reader *reader;
  shd_team *team;
  shd_buffer rows, values, pointers;
} shd_slab;

shardeal_status shd_slab_start_reading(const shd_source *source, const shardeal_schema *wanted,
                                       shd_reading **reading, shardeal_error *error);

/* Opens a file, unless it is open. With a team that is collective and agreed, and so is reading the
 * file and leaving it. */
shardeal_status shd_slab_enter(shd_slab *slab, int file, shd_team *team, shardeal_error *error);
void shd_slab_leave(shd_slab *slab);
void shd_slab_close(shd_slab *slab);

/* As shd_check_file, for the open file. */
shardeal_status shd_slab_check_file(shd_slab *slab, shardeal_status status, shardeal_error *error);

/* Visits the part of a range that lies in the open file. */
shardeal_status shd_slab_visit_file(shd_slab *slab, shd_range range, shd_visitor visitor,
                                    shardeal_error *error);

/* probes.c. The first two are collective and agreed. */
shardeal_status shd_files_fingerprint(shd_team *job, shardeal_status status, shd_files *files,
                                      const shd_settings *settings, shardeal_error *error);
shardeal_status shd_files_digest(const shd_source *source, shd_team *team, int64_t bytes,
                                 shd_digest *digest, shardeal_error *error);
shardeal_status shd_files_find_shard(const shd_source *source, const shardeal_schema *wanted,
                                     int shard, int shards, shd_id *start, shardeal_error *error);

/* loading.c */
shardeal_status shd_files_read_together(const shd_source *source, shd_team *team,
                                        const shd_id *bounds, const shardeal_schema *wanted,
                                        shd_visitor visitor, shardeal_error *error);
