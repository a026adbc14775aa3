#include "store/unpack.h"

#define RUN_BYTES (SHD_MIB / 4) /* stays in the cache until it is visited */
enum { RUN_SAMPLES = 1024 };

/* Some samples, and the memory for their arrays. */
typedef struct run {
  const shd_layout *layout;
  const shardeal_schema *wanted;
  int64_t count;
  const char *records[RUN_SAMPLES];
  shd_buffer rows, values, fields;
} run;

static shardeal_status visit_run(run *at, shd_id first_id, shd_visitor visitor,
                                 shardeal_error *error) {
  const shardeal_schema *wanted = at->wanted, *held = at->layout->schema;
  shardeal_status status = SHARDEAL_OK;
  int64_t *counts = shd_buffer_reserve(&at->rows, at->count * wanted->level_count, sizeof *counts,
                                       &status, error);
  const int64_t *rows[SHARDEAL_MAX_LEVELS];
  int64_t totals[SHARDEAL_MAX_LEVELS] = {0};
  for (int l = 0; counts && l < wanted->level_count; l++, counts += at->count) {
    int level = shardeal_schema_find_level(held, wanted->levels[l]);
    for (int64_t i = 0; i < at->count; i++)
      totals[l] += counts[i] = shd_record_rows(at->records[i], level);
    rows[l] = counts;
  }
  const void **fields =
      shd_buffer_reserve(&at->fields, wanted->field_count, sizeof *fields, &status, error);
  char *next = shd_buffer_reserve(
      &at->values, wanted->field_count ? shd_stored_bytes(wanted, at->count, totals) : 0, 1,
      &status, error);
  if (status) return status;
  shardeal_samples samples = {at->count, rows, fields};
  for (int f = 0; f < wanted->field_count; f++) {
    const shardeal_field *field = &wanted->fields[f];
    int number = shardeal_schema_find_field(held, field->name);
    fields[f] = next;
    for (int64_t i = 0; i < at->count; i++) {
      shd_unpack_field(at->layout, at->records[i], number, next);
      next += shd_sample_rows(&samples, field->level, i) * shd_field_row_bytes(field);
    }
  }
  return visitor.visit(visitor.context, first_id, &samples, error);
}

shardeal_status shd_store_visit(const shd_store *store, const shd_layout *layout, int shard,
                                shd_range range, const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error) {
  run at = {.layout = layout, .wanted = wanted};
  shardeal_status status = SHARDEAL_OK;
  for (shd_id id = range.first; !status && id < range.end; id += at.count) {
    int64_t bytes = at.count = 0;
    for (; at.count < shd_min(RUN_SAMPLES, range.end - id) && bytes < RUN_BYTES; at.count++) {
      at.records[at.count] = shd_store_record(store, shard, id + at.count);
      if (wanted->field_count) bytes += shd_record_bytes(layout, at.records[at.count]);
    }
    status = visit_run(&at, id, visitor, error);
  }
  shd_buffer_free(&at.rows);
  shd_buffer_free(&at.values);
  shd_buffer_free(&at.fields);
  return status;
}
