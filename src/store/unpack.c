#include "store/unpack.h"

#define RUN_BYTES (SHD_MIB / 4) /* stays in the cache until it is visited */
enum { RUN_SAMPLES = 1024 };

shardeal_status shd_unpack(const shd_layout *layout, const shardeal_schema *wanted,
                           const char *const *records, int64_t count, shd_unpacked *unpacked,
                           shardeal_error *error) {
  int levels = wanted->level_count, held[SHARDEAL_MAX_LEVELS];
  int64_t totals[SHARDEAL_MAX_LEVELS] = {0};
  for (int l = 0; l < levels; l++) {
    held[l] = shardeal_schema_find_level(layout->schema, wanted->levels[l]);
    for (int64_t i = 0; i < count; i++) totals[l] += shd_record_rows(records[i], held[l]);
  }
  /* The pointers, and then as in a file: the row counts and the values. */
  int64_t pointers = (levels + wanted->field_count) * (int64_t)sizeof(void *);
  shardeal_status status = SHARDEAL_OK;
  const int64_t **rows = shd_buffer_reserve(
      &unpacked->memory, pointers + shd_stored_bytes(wanted, count, totals), 1, &status, error);
  if (!rows) return status;
  const void **fields = (const void **)(rows + levels);
  int64_t *counts = (int64_t *)(fields + wanted->field_count);
  unpacked->samples = (shardeal_samples){count, rows, fields};
  for (int l = 0; l < levels; l++) {
    rows[l] = counts;
    for (int64_t i = 0; i < count; i++) *counts++ = shd_record_rows(records[i], held[l]);
  }
  char *next = (char *)counts;
  for (int f = 0; f < wanted->field_count; f++) {
    const shardeal_field *field = &wanted->fields[f];
    int number = shardeal_schema_find_field(layout->schema, field->name);
    fields[f] = next;
    for (int64_t i = 0; i < count; i++) {
      shd_unpack_field(layout, records[i], number, next);
      next += shd_sample_rows(&unpacked->samples, field->level, i) * shd_field_row_bytes(field);
    }
  }
  return SHARDEAL_OK;
}

shardeal_status shd_store_visit(const shd_store *store, const shd_layout *layout, int shard,
                                shd_range range, const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error) {
  shd_unpacked run = {0};
  shardeal_status status = SHARDEAL_OK;
  for (shd_id id = range.first; !status && id < range.end; id += run.samples.count) {
    const char *records[RUN_SAMPLES];
    int64_t count = 0;
    for (int64_t bytes = 0; count < shd_min(RUN_SAMPLES, range.end - id) && bytes < RUN_BYTES;
         count++) {
      records[count] = shd_store_record(store, shard, id + count);
      if (wanted->field_count) bytes += shd_record_bytes(layout, records[count]);
    }
    status = shd_unpack(layout, wanted, records, count, &run, error);
    if (!status) status = visitor.visit(visitor.context, id, &run.samples, error);
  }
  shd_buffer_free(&run.memory);
  return status;
}
