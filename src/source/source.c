#include "source/source.h"

void *shd_source_create(const shd_source *kind, size_t size, int part_count,
                        shardeal_status *status, shardeal_error *error) {
  shd_source *source = shd_allocate(1, size, status, error);
  if (!source) return NULL;
  *source = *kind;
  source->part_count = part_count;
  source->part_names = shd_allocate(part_count, sizeof(char *), status, error);
  source->part_starts = shd_allocate((int64_t)part_count + 1, sizeof(shd_id), status, error);
  return source;
}

void shd_source_close(shd_source *source) {
  if (!source) return;
  if (source->close) source->close(source);
  for (int i = 0; source->part_names && i < source->part_count; i++) free(source->part_names[i]);
  free(source->part_names);
  free(source->part_starts);
  shardeal_schema_destroy(source->catalog);
  free(source);
}

shardeal_status shd_source_read(const shd_source *source, shd_team *team, const shd_id *bounds,
                                const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error) {
  if (!source->start_reading)
    return source->read_together(source, team, bounds, wanted, visitor, error);
  shd_reading *reading;
  shardeal_status status = source->start_reading(source, wanted, &reading, error);
  if (status) return status;
  status = reading->read(reading, &(shd_range){bounds[team->rank], bounds[team->rank + 1]}, 1,
                         visitor, error);
  reading->close(reading);
  return status;
}

void shd_rows_by_name(const shardeal_schema *catalog, const int64_t *catalog_rows,
                      const shardeal_schema *schema, int64_t *rows) {
  for (int l = 0; l < schema->level_count; l++)
    rows[l] = catalog_rows[shardeal_schema_find_level(catalog, schema->levels[l])];
}

int64_t shd_source_mean_bytes(const shd_source *source, const shardeal_schema *schema) {
  int64_t rows[SHARDEAL_MAX_LEVELS], samples = source->extent.samples;
  shd_rows_by_name(source->catalog, source->extent.rows, schema, rows);
  return shd_max(1, shd_divide_up(shd_stored_bytes(schema, samples, rows), shd_max(samples, 1)));
}
