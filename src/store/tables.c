/* What takes a pass over the whole data set. Each rank reads its share of one field or level. */
#include "store/dataset.h"

#include "base/hash.h"
#include "store/room.h"

enum { CHUNK = 1024 };

/* Opens a table with an entry for each sample, has `visit` fill in this rank's share, and merges.
 */
static shardeal_status build_table(shd_root *root, shardeal_status status,
                                   const shardeal_schema *wanted, size_t size, shd_region *table,
                                   shd_visitor visitor, shardeal_error *error) {
  int64_t samples = root->source->extent.samples, bytes = shd_multiply(samples, (int64_t)size);
  shd_room room;
  status = shd_agree(&root->cluster.job, status, "to make a table", error);
  if (!status) status = shd_find_room(root, &room, error);
  if (!status &&
      bytes / (root->cluster.shares_memory ? root->cluster.machine.size : 1) > room.bytes)
    status = shardeal_fail(
        error, SHARDEAL_ERROR_MEMORY,
        "a table for %" PRId64 " samples takes %s on each host, and %s leaves a rank %s", samples,
        shd_format_size(bytes).text, room.source, shd_format_size(room.bytes).text);
  status = shd_table_open(&root->cluster, status, samples, size, table, &root->notes, error);
  if (!status) status = root->source->scan(root->source, wanted, visitor, error);
  status = shd_table_merge(&root->cluster, status, table, error);
  if (status) shd_region_free(table);
  return status;
}

static shardeal_status note_rows(void *table, int64_t first_id, const shardeal_samples *samples,
                                 shardeal_error *error) {
  return shardeal_convert(samples->rows[0], SHARDEAL_INT64,
                          (int32_t *)(void *)((shd_region *)table)->data + first_id, SHARDEAL_INT32,
                          samples->count, error);
}

shardeal_status shardeal_dataset_row_counts(shardeal_dataset *dataset, const char *level,
                                            const int32_t **counts, shardeal_error *error) {
  shd_root *root = dataset->root;
  int number;
  *counts = NULL;
  shardeal_status status = shd_schema_need_level(root->source->catalog, level, &number, error);
  status = shd_match(&root->cluster.job, status, "the level", shd_hash_text(0, level), error);
  if (status) return status;
  shd_region *table = &root->row_counts[number];
  if (!table->data) {
    shardeal_schema wanted = {0};
    status = shardeal_schema_add_level(&wanted, level, error);
    status = build_table(root, status, &wanted, sizeof **counts, table,
                         (shd_visitor){note_rows, table}, error);
  }
  *counts = (const int32_t *)(void *)table->data;
  return status;
}

typedef struct number_column {
  shardeal_type type;
  shd_region *table;
} number_column;

static shardeal_status note_numbers(void *context, int64_t first_id,
                                    const shardeal_samples *samples, shardeal_error *error) {
  const number_column *column = context;
  return shardeal_convert(samples->fields[0], column->type,
                          (double *)(void *)column->table->data + first_id, SHARDEAL_FLOAT64,
                          samples->count, error);
}

shardeal_status shd_root_numbers(shd_root *root, const char *field, shd_region *table,
                                 shardeal_error *error) {
  shardeal_schema *wanted;
  number_column column = {.table = table};
  shardeal_status status =
      shd_schema_choose(root->source->catalog, &field, NULL, 1, &wanted, error);
  if (!status && (wanted->level_count > 0 || wanted->fields->row_elements != 1))
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "field '%s' doesn't have one number per sample", field);
  if (!status) column.type = wanted->fields->type;
  status = build_table(root, status, wanted, sizeof(double), table,
                       (shd_visitor){note_numbers, &column}, error);
  shardeal_schema_destroy(wanted);
  return status;
}

typedef struct label_scan {
  const shardeal_field *field;
  shardeal_status (*visit)(void *context, const int64_t *labels, int64_t count,
                           shardeal_error *error);
  void *context;
} label_scan;

static shardeal_status pass_labels(void *context, int64_t first_id, const shardeal_samples *samples,
                                   shardeal_error *error) {
  (void)first_id;
  const label_scan *scan = context;
  const shardeal_field *field = scan->field;
  int64_t total = shd_samples_rows(samples, field->level) * field->row_elements;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t done = 0; !status && done < total; done += CHUNK) {
    int64_t labels[CHUNK], count = shd_min(CHUNK, total - done);
    status = shardeal_convert((const char *)samples->fields[0] +
                                  (size_t)done * shardeal_type_size(field->type),
                              field->type, labels, SHARDEAL_INT64, count, error);
    if (!status) status = scan->visit(scan->context, labels, count, error);
  }
  return shd_in_context(error, status, "field '%s'", field->name);
}

shardeal_status shd_root_scan_labels(shd_root *root, const char *field,
                                     shardeal_status (*visit)(void *context, const int64_t *labels,
                                                              int64_t count, shardeal_error *error),
                                     void *context, shardeal_error *error) {
  shardeal_schema *wanted;
  shardeal_status status =
      shd_schema_choose(root->source->catalog, &field, NULL, 1, &wanted, error);
  if (status) return status;
  label_scan scan = {wanted->fields, visit, context};
  status = root->source->scan(root->source, wanted, (shd_visitor){pass_labels, &scan}, error);
  shardeal_schema_destroy(wanted);
  return status;
}
