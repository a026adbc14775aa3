/* A pass goes by rising id, and a copy by the view's order. So a sampler fetches the samples, in
 * rounds, and its batches are turned back into flat arrays. */
#include "base/roles.h"
#include "dataset/dataset.h"

#include <shardeal/sampler.h>
#include <shardeal/saving.h>
#include <shardeal/writer.h>
#include <sys/stat.h>

#define WHAT "to copy samples"
#define BAD SHARDEAL_ERROR_ARGUMENT
#define ROUND_BYTES (4 * SHD_MIB) /* for each rank */

typedef struct copier {
  shardeal_dataset *dataset;
  shardeal_samples_visitor visitor;
  void *context;
  const void **fields;
  shd_buffer ids, local, *indices; /* the last by field */
} copier;

/* A batch's indices are int64, and count through all of its samples. */
static const void *make_local(copier *self, int number, const shardeal_samples *samples,
                              shardeal_status *status, shardeal_error *error) {
  const shardeal_schema *schema = self->dataset->schema;
  const shardeal_field *field = &schema->fields[number];
  int64_t width = field->row_elements, count = shd_samples_rows(samples, field->level) * width;
  const int64_t *given = self->fields[number];
  int64_t *local = shd_buffer_reserve(&self->local, count, sizeof *local, status, error);
  void *made = shd_buffer_reserve(&self->indices[number], count, shardeal_type_size(field->type),
                                  status, error);
  for (int64_t column = 0; made && column < width; column++) {
    const int64_t *rows = samples->rows[shd_field_target(field, column)];
    for (int64_t i = 0, at = column, start = 0; i < samples->count; start += rows[i++])
      for (int64_t left = shd_sample_rows(samples, field->level, i); left > 0; left--, at += width)
        local[at] = given[at] < 0 ? given[at] : given[at] - start;
  }
  if (made) *status = shardeal_convert(local, SHARDEAL_INT64, made, field->type, count, error);
  return made;
}

static shardeal_status pass_on(copier *self, const shardeal_batch *batch, shardeal_error *error) {
  const shardeal_schema *schema = self->dataset->schema;
  const int64_t *rows[SHARDEAL_MAX_LEVELS];
  shardeal_samples samples = {shardeal_batch_size(batch), rows, self->fields};
  for (int l = 0; l < schema->level_count; l++)
    rows[l] = shardeal_batch_counts(batch, schema->levels[l]);
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < schema->field_count; f++) {
    self->fields[f] = shardeal_batch_field(batch, schema->fields[f].name)->data;
    if (schema->fields[f].index_count)
      self->fields[f] = make_local(self, f, &samples, &status, error);
  }
  shd_team *job = &shd_dataset_cluster(self->dataset)->job;
  status = shd_agree(job, status, WHAT, error);
  return status ? status
                : shd_agree(job, self->visitor(self->context, &samples, error), WHAT, error);
}

static shardeal_status open_fetcher(shardeal_dataset *dataset, shardeal_status status,
                                    shardeal_sampler **sampler, shardeal_error *error) {
  const char *const asked[][2] = {{"prefetch", "0"}, {"owner", "none"}, {"index-layout", "rows"}};
  shardeal_options *options = NULL;
  if (!status) status = shardeal_options_create(&options, error);
  for (size_t i = 0; !status && i < sizeof asked / sizeof *asked; i++)
    status = shardeal_options_set(options, asked[i][0], asked[i][1], error);
  status = shd_agree(&shd_dataset_cluster(dataset)->job, status, WHAT, error);
  if (!status) status = shardeal_sampler_open(dataset, options, sampler, error);
  shardeal_options_destroy(options);
  return status;
}

/* Collective and agreed. The first `takers` ranks take the samples in turn. */
static shardeal_status copy(shardeal_dataset *dataset, shardeal_status status, int takers,
                            shardeal_samples_visitor visitor, void *context,
                            shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  int field_count = dataset->schema->field_count;
  int64_t size = dataset->view.size, records = dataset->windows ? dataset->windows->reach.count : 1;
  int64_t bytes =
      shd_source_mean_bytes(shd_dataset_source(dataset), shd_dataset_layout(dataset)->schema);
  int64_t most = shd_clamp(ROUND_BYTES / bytes / records, 1, 16384);
  copier self = {dataset, visitor, context,
                 .fields = shd_allocate(field_count, sizeof *self.fields, &status, error)};
  self.indices = shd_allocate(field_count, sizeof *self.indices, &status, error);
  shd_id *ids = shd_buffer_reserve(&self.ids, most, sizeof *ids, &status, error);
  shardeal_sampler *sampler = NULL;
  status = open_fetcher(dataset, status, &sampler, error);
  for (int64_t done = 0; !status && done < size; done += takers * most) {
    int64_t first = shd_min(done + job->rank * most, size);
    int64_t count = job->rank < takers ? shd_min(most, size - first) : 0;
    shd_view_ids(&dataset->view, first, count, ids);
    shardeal_batch *batch;
    status = shardeal_sampler_fetch(sampler, ids, count, &batch, error);
    if (status) break;
    status = pass_on(&self, batch, error);
    shardeal_batch_release(batch);
  }
  shardeal_status closing = shardeal_sampler_close(sampler, status ? NULL : error);
  for (int f = 0; self.indices && f < field_count; f++) shd_buffer_free(&self.indices[f]);
  free(self.indices);
  free((void *)self.fields);
  shd_buffer_free(&self.ids);
  shd_buffer_free(&self.local);
  return status ? status : closing;
}

typedef struct visit {
  shardeal_samples_visitor visitor;
  void *context;
} visit;

static shardeal_status call_back(void *context, const shardeal_samples *samples,
                                 shardeal_error *error) {
  const visit *self = context;
  return shd_callback_status(self->visitor(self->context, samples, error));
}

shardeal_status shardeal_dataset_visit(shardeal_dataset *dataset, shardeal_samples_visitor visitor,
                                       void *context, shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status && !visitor) status = shardeal_fail(error, BAD, "the visitor is NULL");
  return shd_dataset_leave(dataset,
                           copy(dataset, status, 1, call_back, &(visit){visitor, context}, error));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as concatenations are nested
static bool reads(const shd_source *source, const struct stat *file) {
  struct stat own;
  for (int p = 0; p < source->part_count; p++)
    if (source->inner ? reads(source->inner[p], file)
                      : source->start_reading && stat(source->part_names[p], &own) == 0 &&
                            own.st_dev == file->st_dev && own.st_ino == file->st_ino)
      return true;
  return false;
}

static shardeal_status check_output(const shardeal_dataset *dataset, const char *path,
                                    shardeal_error *error) {
  const char *format;
  shardeal_status status = shardeal_output_format(path, &format, error);
  if (status || !path) return status;
  struct stat file;
  if (shd_dataset_cluster(dataset)->job.rank == 0 && stat(path, &file) == 0 &&
      reads(shd_dataset_source(dataset), &file))
    return shardeal_fail(error, BAD, "%s is both an input and the output; save under another name",
                         path);
  return SHARDEAL_OK;
}

/* Atoms without their cell would be read as molecules. */
static shardeal_status check_structure(const shardeal_schema *schema, shardeal_error *error) {
  const shardeal_field_role roles[] = {SHARDEAL_CELL, SHARDEAL_PERIODIC};
  int field;
  if (!shd_role_holders(schema, SHARDEAL_POSITIONS, &field)) return SHARDEAL_OK;
  for (size_t r = 0; r < sizeof roles / sizeof *roles; r++)
    if (schema->left_out >> roles[r] & 1)
      return shardeal_schema_find_role(schema, roles[r], &field, error);
  return SHARDEAL_OK;
}

static shardeal_status append(void *writer, const shardeal_samples *samples,
                              shardeal_error *error) {
  return shardeal_writer_append(writer, samples, error);
}

shardeal_status shardeal_dataset_save(shardeal_dataset *dataset, const char *path, int gzip,
                                      shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  shardeal_writer *writer = NULL;
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to save a view", error);
  if (!status) status = check_output(dataset, path, error);
  if (!status) status = check_structure(dataset->schema, error);
  status = shd_agree(job, status, WHAT, error);
  if (!status)
    status = shardeal_writer_open(job->comm, path, dataset->schema, shd_dataset_options(dataset),
                                  &writer, error);
  if (writer) shardeal_writer_allow_same_samples(writer);
  if (!status) status = shardeal_writer_set_gzip(writer, gzip, error);
  if (!status && shardeal_schema_find_level(dataset->schema, "edge") >= 0)
    status = shardeal_writer_set_cutoff(writer, dataset->schema->cutoff, error);
  if (!status) status = copy(dataset, status, job->size, append, writer, error);
  if (!status) status = shardeal_writer_commit(writer, error);
  shardeal_writer_close(writer);
  return shd_dataset_leave(dataset, status);
}
