#include "dataset/counts.h"

#include "base/cache.h"
#include "base/hash.h"
#include "dataset/kept.h"
#include "dataset/root.h"
#include "dataset/tables.h"

#define WHAT "to count rows"

enum { CHUNK = 1024 };

shardeal_status shd_distrust_counts(const shardeal_dataset *dataset, shardeal_error *error) {
  atomic_store(&dataset->root->has_wrong_count, true);
  shd_entries_remove(dataset->root->source->identity);
  shardeal_error cause = error ? *error : (shardeal_error){0};
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s. Either the data has changed unnoticed, or the count in the cache was "
                       "wrong. The counts are discarded, so the next start makes them anew",
                       cause.message);
}

/* Samplers may still point into the tables that are distrusted, so those only lose their keys. */
static shardeal_status find_table(shd_root *root, shardeal_status status, uint64_t key,
                                  shd_kept_table **table, shardeal_error *error) {
  int64_t are_wrong = atomic_exchange(&root->has_wrong_count, false);
  shardeal_status agreed =
      shd_allreduce(&root->cluster.job, SHARDEAL_OK, WHAT, &are_wrong, 1, MPI_MAX, error);
  for (shd_kept_table *old = root->tables; are_wrong && old; old = old->next) old->key = 0;
  if (agreed) return agreed;
  shd_kept_table **link = &root->tables;
  while (*link && (*link)->key != key) link = &(*link)->next;
  if (!*link) *link = shd_allocate(1, sizeof **link, &status, error);
  if (*link) (*link)->key = key;
  *table = *link;
  return shd_match(&root->cluster.job, status, "the level", key, error);
}

static bool has_view(const shd_kept_table *table, const shd_view *view) {
  for (int64_t i = 0; i < shd_min(table->view_count, SHD_COUNTED_VIEWS); i++)
    if (table->views[i] == view->identity || table->views[i] == 0) return true;
  return false;
}

static bool is_counted(const shd_kept_table *table, const shd_member_scan *scan) {
  bool is = has_view(table, scan->view);
  for (const shardeal_dataset *wider = scan->dataset; scan->view->identity && wider;
       wider = wider->parent)
    is |= has_view(table, &wider->view);
  return is;
}

static shardeal_status count_piece(void *context, shd_range members, void *counts,
                                   shardeal_error *error) {
  shd_counting *self = context;
  self->piece = counts;
  return shd_scan_run(&self->scan, SHARDEAL_OK, members, error);
}

/* Other samplers may be reading the counts that are there already. */
static shardeal_status copy_by_id(shd_counting *self, const int32_t *counts, shd_region *table,
                                  shardeal_error *error) {
  shd_root *root = self->scan.dataset->root;
  shardeal_status status = shd_scan_open(&self->scan, SHARDEAL_OK, error);
  int64_t size = !status && shd_table_is_mine(&root->cluster, table) ? self->scan.view->size : 0;
  for (int64_t first = 0; first < size; first += CHUNK) {
    int64_t ids[CHUNK], count = shd_min(CHUNK, size - first);
    shd_scan_ids(&self->scan, first, count, ids);
    for (int c = 0; c < self->columns; c++) {
      int32_t *column = (int32_t *)(void *)table->data + c * root->source->extent.samples;
      const int32_t *from = counts + first * self->columns + c;
      for (int64_t i = 0; i < count; i++, from += self->columns)
        if (column[ids[i]] != *from) column[ids[i]] = *from;
    }
  }
  return shd_region_publish(&root->cluster, status, WHAT, error);
}

static bool has_negative(const shd_region *counts) {
  const uint64_t *pairs = (const uint64_t *)(void *)counts->data;
  uint64_t bits = 0;
  for (int64_t i = 0; i < counts->bytes / (int64_t)sizeof *pairs; i++) bits |= pairs[i];
  return bits & UINT64_C(0x8000000080000000);
}

/* The pass has its counts by member, so that what the hosts exchange and the cache holds goes by
 * the view. For one column of the whole data set, that is the table itself. */
static shardeal_status fill(shd_counting *self, shd_kept_table *table, shardeal_error *error) {
  shardeal_dataset *dataset = self->scan.dataset;
  const shd_view *view = self->scan.view;
  size_t size = (size_t)self->columns * sizeof(int32_t);
  bool is_new = !table->region.data, is_table = is_new && !view->identity && self->columns == 1;
  shd_kept_pass pass = {self->name,          self->key,       &self->scan,
                        .make = count_piece, .context = self, .member_bytes = (int64_t)size};
  shardeal_status status = SHARDEAL_OK;
  if (is_new) status = shd_dataset_open_table(dataset, status, size, &table->region, error);
  if (is_table)
    pass.result = table->region;
  else
    status = shd_table_open(&dataset->root->cluster, status, view->size, size, &pass.result,
                            &dataset->root->notes, error);
  status = shd_kept_pass_make(&pass, status, error);
  if (!status && !is_table)
    status = copy_by_id(self, (const int32_t *)(void *)pass.result.data, &table->region, error);
  if (!status) {
    table->has_uncountable |= has_negative(&pass.result);
    table->views[table->view_count++ % SHD_COUNTED_VIEWS] = view->identity;
  }
  if (!is_table) shd_region_free(&pass.result);
  if (status && is_new) shd_region_free(&table->region);
  return status;
}

/* For a view with most of the samples, such as a training part, all are counted. That costs little
 * more, and then serves every other split, seed and fold. */
shardeal_status shd_count(shd_counting *counting, shardeal_status status, shardeal_error *error) {
  shd_kept_table *table = NULL;
  counting->whole = shd_view_whole(counting->scan.dataset->root->source->extent.samples);
  if (counting->scan.view->size >= counting->whole.size - counting->whole.size / 4)
    counting->scan.view = &counting->whole;
  status = find_table(counting->scan.dataset->root, status, counting->key | 1, &table, error);
  if (!status && table && !is_counted(table, &counting->scan))
    status = fill(counting, table, error);
  if (!status && table) {
    counting->table = (const int32_t *)(void *)table->region.data;
    counting->has_uncountable = table->has_uncountable;
  }
  return shd_scan_close(&counting->scan, status);
}

typedef struct stored_counter {
  shd_counting counting;
  int64_t most_rows;
} stored_counter;

static shardeal_status note_rows(void *context, shd_id first_id, const shardeal_samples *samples,
                                 shd_range members, shardeal_error *error) {
  (void)error;
  const stored_counter *self = context;
  for (int64_t first = members.first; first < members.end; first += CHUNK) {
    int64_t ids[CHUNK], count = shd_min(CHUNK, members.end - first);
    int32_t *counts = shd_counts_of(&self->counting, first);
    shd_scan_ids(&self->counting.scan, first, count, ids);
    for (int64_t i = 0; i < count; i++)
      counts[i] = (int32_t)shd_min(samples->rows[0][ids[i] - first_id], self->most_rows);
  }
  return SHARDEAL_OK;
}

shardeal_status shd_count_stored(shardeal_dataset *dataset, const shd_view *view, const char *level,
                                 int64_t most_rows, const int32_t **counts, shardeal_error *error) {
  shardeal_schema wanted = {0};
  shardeal_status status =
      shd_schema_need_level(dataset->root->source->catalog, level, &(int){0}, error);
  if (!status) status = shardeal_schema_add_level(&wanted, level, error);
  stored_counter self = {{{dataset, view, &wanted, note_rows, .context = &self},
                          "rows",
                          shd_hash_text((uint64_t)most_rows, level),
                          .columns = 1},
                         most_rows ? most_rows : SHARDEAL_MAX_ROWS};
  status = shd_count(&self.counting, status, error);
  *counts = self.counting.table;
  return status;
}

shardeal_status shardeal_dataset_row_counts(shardeal_dataset *dataset, const char *level,
                                            const int32_t **counts, shardeal_error *error) {
  shd_view whole = shd_view_whole(dataset->root->source->extent.samples);
  *counts = NULL;
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shd_count_stored(dataset, &whole, level, 0, counts, error);
  return shd_dataset_leave(dataset, status);
}
