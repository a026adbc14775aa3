#include "store/room.h"

#include "cluster/limits.h"

/* Half of a small limit is left all the same, so that it still bounds something. */
static int64_t less_the_process(int64_t bytes) {
  return bytes - shd_min(SHD_PROCESS_BYTES, bytes / 2);
}

int64_t shd_room_under_cap(const shd_settings *settings) {
  return less_the_process(settings->memory == SHD_UNSET ? INT64_MAX : settings->memory);
}

int64_t shd_buffer_size_under_cap(const shd_settings *settings, int64_t wish) {
  return shd_min(wish, shd_max(shd_room_under_cap(settings) / 32, 4096));
}

int64_t shd_shard_estimate(const shd_root *root, int shards) {
  int64_t rows[SHARDEAL_MAX_LEVELS];
  shd_rows_by_name(root->source->catalog, root->source->extent.rows, root->schema, rows);
  return shd_divide_up(shd_shard_bytes(&root->layout, root->source->extent.samples, rows), shards);
}

shardeal_status shd_find_room(shd_root *root, shd_room *room, shardeal_error *error) {
  const char *what = "to compare memory limits";
  shd_team *job = &root->cluster.job;
  shd_memory_limit limit = shd_machine_memory();
  int64_t own = less_the_process(limit.bytes / root->cluster.machine.size);
  int64_t least = own, source = limit.source;
  shardeal_status status = shd_allreduce(job, SHARDEAL_OK, what, &least, 1, MPI_MIN, error);
  if (own > least) source = 0;
  status = shd_allreduce(job, status, what, &source, 1, MPI_MAX, error);
  int64_t capped = shd_room_under_cap(root->settings);
  *room = capped <= least ? (shd_room){capped, "--memory"}
                          : (shd_room){least, shd_limit_source_name((shd_limit_source)source)};
  return status;
}

shardeal_status shd_check_store_fits(const shd_root *root, shd_room room, int64_t extra,
                                     shardeal_error *error) {
  int64_t shard = shd_shard_estimate(root, root->cluster.fewest_shards);
  int64_t need = shd_add(shard, shd_max(extra, shd_min(shard, root->files->slab_bytes)));
  if (need <= room.bytes) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_MEMORY,
                       "the data doesn't fit in memory: each rank would need %s, and %s leaves it "
                       "%s; read it window by window with --shuffle block, or take more hosts or "
                       "fewer --fields",
                       shd_format_size(need).text, room.source, shd_format_size(room.bytes).text);
}
