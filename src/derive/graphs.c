#include "derive/graphs.h"

shardeal_status shd_add_edge_pairs(shd_delivered *delivered, const char *name, int edges,
                                   double partners, shardeal_error *error) {
  shardeal_schema *schema = delivered->schema;
  int level = schema->level_count, field = schema->field_count;
  if (shardeal_schema_find_level(schema, name) >= 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "the data has a level '%s' already; leave its fields out with the option fields", name);
  shd_field_name index;
  snprintf(index.text, sizeof index.text, "%s_index", name);
  shardeal_status status =
      delivered->origin.settings->count_only
          ? shardeal_schema_add_level(schema, name, error)
          : shardeal_schema_add_field(schema, index.text, SHARDEAL_INT32, name, 1, (int64_t[]){2},
                                      schema->levels[edges], error);
  if (status) return status;
  shd_delivered_level of = delivered->levels[edges];
  delivered->levels[level] = (shd_delivered_level){of.stored, true, of.growth * partners, 0};
  shd_write_late(delivered, field);
  return SHARDEAL_OK;
}
