#include "store/load.h"

#define WHAT "to load the shards"

typedef struct row_totals {
  int level_count;
  int64_t rows[SHARDEAL_MAX_LEVELS];
} row_totals;

static shardeal_status add_rows(void *context, shd_id first_id, const shardeal_samples *samples,
                                shardeal_error *error) {
  (void)first_id;
  (void)error;
  row_totals *totals = context;
  for (int l = 0; l < totals->level_count; l++)
    totals->rows[l] = shd_add(totals->rows[l], shd_samples_rows(samples, l));
  return SHARDEAL_OK;
}

shardeal_status shd_find_shards(shd_team *group, const shd_source *source, const shd_layout *layout,
                                shd_id **bounds, shardeal_error *error) {
  shd_id start = 0;
  shardeal_status status =
      source->find_shard(source, layout->schema, group->rank, group->size, &start, error);
  *bounds = shd_allocate(group->size + 1, sizeof **bounds, &status, error);
  if (*bounds) (*bounds)[group->size] = source->extent.samples;
  return shd_allgather(group, status, WHAT, &start, 1, *bounds, error);
}

/* The row counts are read first, so that bad ones are refused before any memory is taken on their
 * word. */
shardeal_status shd_store_load(shd_store *store, shd_cluster *cluster, const char *folder,
                               const shd_source *source, const shd_layout *layout, shd_notes *notes,
                               shardeal_error *error) {
  shd_team *group = &cluster->group;
  shd_id *bounds;
  shardeal_status status = shd_find_shards(group, source, layout, &bounds, error);
  shardeal_schema levels = *layout->schema;
  levels.field_count = 0;
  row_totals totals = {.level_count = levels.level_count};
  if (!status && levels.level_count > 0)
    status =
        shd_source_read(source, group, bounds, &levels, (shd_visitor){add_rows, &totals}, error);
  shd_shard_writer writer;
  status = shd_store_reserve(store, cluster, status, folder, layout,
                             status ? 0 : bounds[group->rank + 1] - bounds[group->rank],
                             totals.rows, &writer, notes, error);
  if (!status)
    status = source->read_together(source, group, bounds, layout->schema,
                                   (shd_visitor){shd_shard_write, &writer}, error);
  shd_buffer_free(&writer.packed);
  if (!status && writer.spill) status = shd_spill_finish(writer.spill, error);
  status = shd_region_publish(cluster, status, WHAT, error);
  if (status) shd_store_free(store);
  free(bounds);
  return status;
}
