#include "dataset/tables.h"

#include "dataset/room.h"
#include "dataset/root.h"
#include "dataset/scan.h"

#define WHAT "to read through the data set"

enum { CHUNK = 1024 };

static shardeal_status visit_all(void *context, shd_id first_id, const shardeal_samples *samples,
                                 shd_range members, shardeal_error *error) {
  (void)members;
  const shd_visitor *visitor = context;
  return visitor->visit(visitor->context, first_id, samples, error);
}

shardeal_status shd_dataset_scan(shardeal_dataset *dataset, shardeal_status status,
                                 const shardeal_schema *wanted, shd_visitor visitor,
                                 shardeal_error *error) {
  shd_view whole = shd_view_whole(dataset->root->source->extent.samples);
  return shd_scan_all(&(shd_member_scan){dataset, &whole, wanted, visit_all, .context = &visitor},
                      status, error);
}

/* A scan of one field, stored or assigned. */
static shardeal_status scan_field(shardeal_dataset *dataset, shardeal_status status,
                                  const shd_whereabouts *found, shd_visitor visitor,
                                  shardeal_error *error) {
  shd_team *job = &dataset->root->cluster.job;
  status = shd_agree(job, status, WHAT, error);
  if (status) return status;
  if (found->assigned) {
    int64_t samples = dataset->root->source->extent.samples;
    shd_id first = shd_run_start(samples, job->size, job->rank);
    const void *values = found->assigned + first * shd_field_row_bytes(found->field);
    shardeal_samples own = {shd_run_start(samples, job->size, job->rank + 1) - first, NULL,
                            &values};
    return shd_agree(job, visitor.visit(visitor.context, first, &own, error), WHAT, error);
  }
  shardeal_schema *wanted;
  const char *name = found->field->name;
  status = shd_schema_choose(found->schema, &name, 1, &wanted, error);
  status = shd_dataset_scan(dataset, status, wanted, visitor, error);
  shardeal_schema_destroy(wanted);
  return status;
}

shardeal_status shd_dataset_open_table(shardeal_dataset *dataset, shardeal_status status,
                                       size_t size, shd_region *table, shardeal_error *error) {
  shd_root *root = dataset->root;
  int64_t samples = root->source->extent.samples, bytes = shd_multiply(samples, (int64_t)size);
  shd_room room = {0};
  status = shd_agree(&root->cluster.job, status, "to make a table", error);
  if (status) return status;
  status = shd_find_room(dataset, &room, error);
  if (!status && bytes / shd_cluster_sharers(&root->cluster) > room.bytes)
    status = shardeal_fail(
        error, SHARDEAL_ERROR_MEMORY,
        "a table for %" PRId64 " samples takes %s on each host, and %s leaves a rank %s", samples,
        shd_format_size(bytes).text, room.source, shd_format_size(room.bytes).text);
  return shd_table_open(&root->cluster, status, samples, size, table, &root->notes, error);
}

int64_t shd_dataset_table_bytes(const shardeal_dataset *dataset) {
  int64_t bytes = 0;
  for (const shd_kept_table *table = dataset->root->tables; table; table = table->next)
    bytes += table->region.bytes;
  for (; dataset; dataset = dataset->parent) bytes += dataset->ids.bytes + dataset->values.bytes;
  return bytes;
}

typedef struct number_column {
  shardeal_type from, to;
  shd_region *table;
  double factor;
} number_column;

static shardeal_status note_numbers(void *context, int64_t first_id,
                                    const shardeal_samples *samples, shardeal_error *error) {
  const number_column *column = context;
  char *numbers = column->table->data + first_id * (int64_t)sizeof(double);
  shardeal_status status = shardeal_convert(samples->fields[0], column->from, numbers, column->to,
                                            samples->count, error);
  if (status || column->factor == 0) return status;
  return shardeal_scale(numbers, numbers, column->to, samples->count, column->factor, error);
}

shardeal_status shd_check_one_number(const shardeal_field *field, shardeal_error *error) {
  if (field->level == SHARDEAL_PER_SAMPLE && !field->index_count && field->row_elements == 1)
    return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "field '%s' doesn't have one number per sample", field->name);
}

shardeal_status shd_dataset_numbers(shardeal_dataset *dataset, const char *field, bool *stays_whole,
                                    shd_region *table, shardeal_error *error) {
  shd_whereabouts found;
  shardeal_status status = shd_dataset_find(dataset, field, &found, error);
  return shd_dataset_numbers_of(dataset, status, &found, stays_whole, table, error);
}

shardeal_status shd_dataset_numbers_of(shardeal_dataset *dataset, shardeal_status status,
                                       const shd_whereabouts *found, bool *stays_whole,
                                       shd_region *table, shardeal_error *error) {
  if (!status) status = shd_check_one_number(found->field, error);
  status = shd_dataset_open_table(dataset, status, sizeof(double), table, error);
  if (status) return status;
  number_column column = {found->field->type, SHARDEAL_FLOAT64, table, found->factor};
  if (stays_whole) *stays_whole = !shardeal_type_is_float(column.from);
  if (stays_whole && *stays_whole)
    column.to = column.from == SHARDEAL_UINT64 ? SHARDEAL_UINT64 : SHARDEAL_INT64;
  status = scan_field(dataset, status, found, (shd_visitor){note_numbers, &column}, error);
  status = shd_table_merge(&dataset->root->cluster, status, table, error);
  if (status) shd_region_free(table);
  return status;
}

typedef struct label_scan {
  const shardeal_field *field;
  shd_label_visit visit;
  void *context;
} label_scan;

static shardeal_status pass_labels(void *context, shd_id first_id, const shardeal_samples *samples,
                                   shardeal_error *error) {
  (void)first_id;
  const label_scan *scan = context;
  const shardeal_field *field = scan->field;
  int level = field->level == SHARDEAL_PER_SAMPLE ? field->level : 0; /* of the scan's schema */
  int64_t total = shd_samples_rows(samples, level) * field->row_elements;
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

shardeal_status shd_dataset_scan_labels(shardeal_dataset *dataset, const char *field,
                                        shd_label_visit visit, void *context,
                                        shardeal_error *error) {
  shd_whereabouts found;
  shardeal_status status = shd_dataset_find(dataset, field, &found, error);
  label_scan scan = {found.field, visit, context};
  return scan_field(dataset, status, &found, (shd_visitor){pass_labels, &scan}, error);
}
