#include "source/files/files.h"

#include "base/hash.h"
#include "source/files/list.h"
#include "source/files/slab.h"

static void close_files(shd_source *source) {
  shd_files *files = (shd_files *)source;
  free(files->versions);
  free(files->stamps);
  free(files->rows);
  free((void *)files->checked);
  shd_places_free(&files->places);
  free(files->links.starts);
  shd_buffer_free(&files->links.words);
}

static shardeal_status start_reading(const shd_source *source, const shardeal_schema *wanted,
                                     shd_reading **reading, shardeal_error *error) {
  shd_access access;
  shardeal_status status = shd_files_find_access(source, wanted, &access, error);
  if (status) return status;
  return access == SHD_DIRECT
             ? shd_direct_start_reading((const shd_files *)source, wanted, reading, error)
             : shd_slab_start_reading(source, wanted, reading, error);
}

static shardeal_status create(const char *const *paths, int count, int64_t slab_bytes,
                              shd_source **source, uint64_t *hash, shardeal_error *error) {
  if (count < 1) return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there is no file to open");
  const shd_source kind = {.slab_bytes = slab_bytes,
                           .start_reading = start_reading,
                           .find_access = shd_files_find_access,
                           .read_together = shd_files_read_together,
                           .find_shard = shd_files_find_shard,
                           .digest = shd_files_digest,
                           .close = close_files};
  shardeal_status status = SHARDEAL_OK;
  *source = shd_source_create(&kind, sizeof(shd_files), count, &status, error);
  for (int i = 0; !status && i < count; i++) {
    if (!paths || !paths[i])
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "path %d is NULL", i);
    (*source)->part_names[i] = shd_duplicate_text(paths[i], &status, error);
    *hash = shd_hash_text(*hash, paths[i]);
  }
  return status;
}

shardeal_status shd_files_open(shd_cluster *cluster, const char *const *paths, int count,
                               const shd_settings *settings, int64_t slab_bytes,
                               shd_opened_files *opened, shd_notes *notes, shardeal_error *error) {
  uint64_t hash = 0;
  shardeal_status status = create(paths, count, slab_bytes, &opened->source, &hash, error);
  status = shd_match(&cluster->job, status, "the list of files", hash, error);
  shd_files *files = (shd_files *)opened->source;
  if (status || !files) return status;
  status = shd_stamp_files(cluster, files, error);
  if (!status) status = shd_files_survey(&cluster->job, files, settings, opened, notes, error);
  status = shd_links_share(cluster, status, files, error);
  status = shd_identify_files(cluster, status, files, error);
  return shd_files_fingerprint(&cluster->job, status, files, settings, error);
}
