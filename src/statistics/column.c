/* Each rank keeps the rows that its part of the pass brings. Then all go through the view together,
 * a stretch at a time, and each fills in the rows that it has. */

#include "base/hash.h"
#include "statistics/pass.h"

#include <shardeal/columns.h>

#define WHAT "to read a column"
#define BAD SHARDEAL_ERROR_ARGUMENT

/* Rows by rising id. */
typedef struct holding {
  size_t size; /* of a row */
  int64_t count;
  shd_buffer ids, rows;
} holding;

static shardeal_status hold_run(void *context, const shd_run *run, shardeal_error *error) {
  holding *self = context;
  shardeal_status status = SHARDEAL_OK;
  int64_t count = self->count + run->count;
  shd_id *ids = shd_buffer_grow(&self->ids, count, self->count, sizeof *ids, &status, error);
  char *rows = shd_buffer_grow(&self->rows, count, self->count, self->size, &status, error);
  if (status) return status;
  memcpy(ids + self->count, run->ids, (size_t)run->count * sizeof *ids);
  memcpy(rows + (size_t)self->count * self->size, run->inputs->values,
         (size_t)run->count * self->size);
  self->count = count;
  return SHARDEAL_OK;
}

static void fill_in(const holding *self, const shd_view *stretch, char *to) {
  const shd_id *ids = self->ids.data;
  for (shd_view_scan scan = {.view = stretch}; self->count > 0 && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++) {
      shd_id id = scan.ids[i];
      if (id < ids[0] || id > ids[self->count - 1]) continue;
      int64_t at = id - ids[0]; /* right if the ids have no gaps */
      if (at >= self->count || ids[at] != id) at = shd_find_run(ids, self->count, id);
      memcpy(to + (size_t)(scan.first + i) * self->size,
             (const char *)self->rows.data + (size_t)at * self->size, self->size);
    }
}

shardeal_status shd_read_column(shardeal_dataset *dataset, shardeal_status status,
                                const shd_whereabouts *field, void *values, shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  holding self = {.size = status || !field->field ? 0 : (size_t)shd_field_row_bytes(field->field)};
  shd_pass pass = {&(shd_input){.values = *field}, 1, hold_run, &self, .counts_rows = false};
  int64_t most = shd_max(SHD_MIB / shd_max((int64_t)self.size, 1), 1), size = dataset->view.size;
  int64_t *words = shd_allocate(most * (int64_t)self.size / 8 + 1, sizeof *words, &status, error);
  status = shd_pass_make(dataset, status, &pass, error);
  for (int64_t first = 0; !status && first < size; first += most) {
    shd_view stretch = shd_view_slice(&dataset->view, first, shd_min(most, size - first), 1);
    size_t bytes = (size_t)stretch.size * self.size;
    memset(words, 0, bytes);
    fill_in(&self, &stretch, (char *)words);
    status = shd_allreduce(job, status, WHAT, words, (int64_t)bytes / 8 + 1, MPI_BOR, error);
    if (values) memcpy((char *)values + (size_t)first * self.size, words, bytes);
  }
  free(words);
  shd_buffer_free(&self.ids);
  shd_buffer_free(&self.rows);
  return status;
}

shardeal_status shardeal_dataset_column_field(const shardeal_dataset *dataset, const char *name,
                                              const shardeal_field **field, shardeal_error *error) {
  shd_whereabouts found;
  shardeal_status status = shd_dataset_find(dataset, name, &found, error);
  if (!status && found.field->level != SHARDEAL_PER_SAMPLE)
    status = shardeal_fail(error, BAD,
                           "field '%s' is on the level '%s', and a column has one row per sample",
                           name, found.schema->levels[found.field->level]);
  *field = status ? NULL : found.field;
  return status;
}

shardeal_status shardeal_dataset_column(shardeal_dataset *dataset, const char *field, void *values,
                                        size_t bytes, shardeal_error *error) {
  shd_whereabouts found = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shardeal_dataset_column_field(dataset, field, &found.field, error);
  if (!status) status = shd_dataset_find(dataset, field, &found, error);
  int64_t needed = status ? 0 : shd_multiply(dataset->view.size, shd_field_row_bytes(found.field));
  if (values && (uint64_t)needed > bytes)
    status = shardeal_fail(error, BAD, "field '%s' takes %" PRId64 " bytes, and there are %zu",
                           field, needed, bytes);
  status = shd_match(&shd_dataset_cluster(dataset)->job, status, "the field",
                     shd_hash_text(0, field), error);
  return shd_dataset_leave(dataset, shd_read_column(dataset, status, &found, values, error));
}
