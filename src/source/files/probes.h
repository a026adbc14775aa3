/* What a few small reads tell about files: their fingerprints and digest, and where shards start.
 */
#ifndef SHD_FILES_PROBES_H
#define SHD_FILES_PROBES_H

#include "source/files/list.h"

/* The first two are collective and agreed. */
shardeal_status shd_files_fingerprint(shd_team *job, shardeal_status status, shd_files *files,
                                      const shd_settings *settings, shardeal_error *error);
shardeal_status shd_files_digest(const shd_source *source, shd_team *team, int64_t bytes,
                                 shd_digest *digest, shardeal_error *error);
shardeal_status shd_files_find_shard(const shd_source *source, const shardeal_schema *wanted,
                                     int shard, int shards, shd_id *start, shardeal_error *error);

#endif
