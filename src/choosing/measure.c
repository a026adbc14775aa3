/* Each rank keeps the rows that its part of the pass brings. Then all go through the view together,
 * a stretch at a time, and each fills in the rows that it has. */

#include "choosing/measure.h"

#include "base/roles.h"

#define WHAT "to read a column"

/* Rows by rising id. */
typedef struct holding {
  const shd_measure *measure;
  size_t size;
  int64_t count;
  shd_buffer ids, rows;
} holding;

static shardeal_status hold_run(void *context, const shd_run *run, shardeal_error *error) {
  holding *self = context;
  shardeal_status status = SHARDEAL_OK;
  int64_t before = self->count, count = before + run->count;
  shd_id *ids = shd_buffer_grow(&self->ids, count, before, sizeof *ids, &status, error);
  char *rows = shd_buffer_grow(&self->rows, count, before, self->size, &status, error);
  if (status) return status;
  memcpy(ids + before, run->ids, (size_t)run->count * sizeof *ids);
  self->count = count;
  return self->measure->take(self->measure->context, run, rows + (size_t)before * self->size,
                             error);
}

static void fill_in(const holding *self, const shd_view *stretch, char *to) {
  const shd_id *ids = self->ids.data;
  int64_t at = 0;
  for (shd_view_scan scan = {.view = stretch}; self->count > 0 && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++) {
      shd_id id = scan.ids[i];
      if (id < ids[0] || id > ids[self->count - 1]) continue;
      if (++at >= self->count || ids[at] != id) at = id - ids[0]; /* right if they have no gaps */
      if (at >= self->count || ids[at] != id) at = shd_find_run(ids, self->count, id);
      memcpy(to + (size_t)(scan.first + i) * self->size,
             (const char *)self->rows.data + (size_t)at * self->size, self->size);
    }
}

shardeal_status shd_measure_view(shardeal_dataset *dataset, shardeal_status status,
                                 const shd_measure *measure, void *rows, shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  holding self = {measure, .size = measure->size};
  shd_pass pass = {.inputs = measure->inputs,
                   .input_count = measure->input_count,
                   .visit = hold_run,
                   .context = &self};
  int64_t most = shd_max(SHD_MIB / shd_max((int64_t)self.size, 1), 1), size = dataset->view.size;
  int64_t *words = shd_allocate(most * (int64_t)self.size / 8 + 1, sizeof *words, &status, error);
  status = shd_pass_make(dataset, status, &pass, error);
  for (int64_t first = 0; !status && first < size; first += most) {
    shd_view stretch = shd_view_slice(&dataset->view, first, shd_min(most, size - first), 1);
    size_t bytes = (size_t)stretch.size * self.size;
    memset(words, 0, bytes);
    fill_in(&self, &stretch, (char *)words);
    status = shd_allreduce(job, status, WHAT, words, (int64_t)bytes / 8 + 1, MPI_BOR, error);
    if (rows) memcpy((char *)rows + (size_t)first * self.size, words, bytes);
  }
  free(words);
  shd_buffer_free(&self.ids);
  shd_buffer_free(&self.rows);
  return status;
}

static shardeal_status copy_values(void *size, const shd_run *run, void *rows,
                                   shardeal_error *error) {
  (void)error;
  memcpy(rows, run->inputs->values, (size_t)run->count * *(size_t *)size);
  return SHARDEAL_OK;
}

shardeal_status shd_read_column(shardeal_dataset *dataset, shardeal_status status,
                                const shd_whereabouts *field, void *values, shardeal_error *error) {
  size_t size = status || !field->field ? 0 : (size_t)shd_field_row_bytes(field->field);
  shd_measure measure = {&(shd_input){.values = *field}, 1, size, copy_values, &size};
  return shd_measure_view(dataset, status, &measure, values, error);
}

void *shd_view_table_open(shardeal_dataset *dataset, size_t size, shd_region *table,
                          shardeal_status *status, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  *status = shd_table_open(cluster, *status, dataset->view.size, size, table,
                           shd_dataset_notes(dataset), error);
  return !*status && shd_table_is_mine(cluster, table) ? table->data : NULL;
}

shardeal_status shd_input_find_or_role(const shardeal_dataset *dataset, const char *name,
                                       shd_input *input, shardeal_error *error) {
  shardeal_status unknown = shd_input_find(dataset, name, input, error);
  shardeal_field_role role = name ? shd_role_named(name) : SHARDEAL_NO_ROLE;
  if (!unknown || !role || shd_field_named(dataset->schema, name)) return unknown;
  const char *holder;
  shardeal_status status = shd_dataset_find_role(dataset, role, &holder, error);
  if (!status) status = holder ? shd_input_find(dataset, holder, input, error) : unknown;
  if (!status && input->values.field->role != role && shd_role_filled(role) == SHARDEAL_FORCES)
    input->values.factor = input->values.factor != 0 ? -input->values.factor : -1;
  return status;
}

const void *shd_run_values_as(const shd_run_values *run, const shd_input *input, shardeal_type type,
                              shd_buffer *room, shardeal_status *status, shardeal_error *error) {
  shardeal_type own = input->values.field->type;
  if (own == type) return *status ? NULL : run->values;
  void *values = shd_buffer_reserve(room, run->count, shardeal_type_size(type), status, error);
  if (values) *status = shardeal_convert(run->values, own, values, type, run->count, error);
  return *status ? NULL : values;
}
