/* Takes chunks from an importer to the writer, a round of one chunk per rank at a time. */
#include "import/output.h"

#include <shardeal/writer.h>
#include <stdlib.h>
#include <string.h>

/* What a rank has read, and not yet written. It travels as three words. */
typedef struct chunk_size {
  int64_t samples, has_ended, continues;
} chunk_size;

typedef struct driver {
  import_job job;
  const importer *format;
  void *state;
  import_chunk chunk;
  import_output output;
  shardeal_writer *writer;
  chunk_size *sizes; /* by rank, in this round */
  int64_t samples;   /* written by all ranks */
} driver;

static shardeal_status open_input(driver *self, MPI_Comm comm, const import_request *request,
                                  shardeal_error *error) {
  shardeal_status status = import_job_start(&self->job, comm, request, error);
  self->job.format = self->format;
  self->state = import_allocate(1, self->format->state_size, &status, error);
  self->sizes = import_allocate(self->job.ranks, sizeof *self->sizes, &status, error);
  const char *name = self->format->name;
  status = shardeal_match(comm, status, "the format of the input", name, strlen(name),
                          request->options, error);
  if (status) return status;
  status = self->format->open(self->state, &self->job, error);
  if (!status) status = import_chunk_create(&self->chunk, self->job.schema, error);
  if (!status) status = import_output_open(&self->output, &self->job, error);
  return import_agree(&self->job, status, error);
}

static shardeal_status write_number(const driver *self, import_number number,
                                    shardeal_error *error) {
  const shardeal_field *field = shardeal_schema_field(self->output.schema, number.field);
  int64_t element;
  if (number.is_element &&
      (shardeal_convert(&number.value, SHARDEAL_FLOAT64, &element, field->type, 1, NULL) ||
       shardeal_convert(&element, field->type, &number.value, SHARDEAL_FLOAT64, 1, NULL)))
    return SHARDEAL_OK; /* no value of the field can equal it */
  return shardeal_writer_set_attribute(self->writer, field->name, number.name, number.value, error);
}

static shardeal_status open_writer(driver *self, shardeal_error *error) {
  const import_job *job = &self->job;
  shardeal_status status =
      shardeal_writer_open(job->comm, job->request->output, self->output.schema,
                           job->request->options, &self->writer, error);
  if (status) return status;
  if (!job->request->is_by_rank) shardeal_writer_allow_same_samples(self->writer);
  status = shardeal_writer_set_gzip(self->writer, job->request->gzip, error);
  if (!status) status = shardeal_writer_set_cutoff(self->writer, job->cutoff, error);
  const import_number *numbers = job->numbers.data;
  for (size_t i = 0; !status && i < job->numbers.size / sizeof *numbers; i++)
    status = write_number(self, numbers[i], error);
  return import_agree(job, status, error);
}

static shardeal_status read_chunk(driver *self, int64_t round, chunk_size *size, double *done,
                                  shardeal_error *error) {
  import_chunk_clear(&self->chunk);
  int64_t number = round * self->job.ranks + self->job.rank;
  shardeal_status status = self->format->read(self->state, number, &self->chunk, done, error);
  *size = (chunk_size){self->chunk.count, status == SHARDEAL_END, self->chunk.continues};
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

/* Collective. Writes what the ranks up to `last` have read. */
static shardeal_status append(driver *self, int last, shardeal_error *error) {
  const import_job *job = &self->job;
  int64_t first_id = 0, total = 0;
  for (int rank = 0; rank <= last; rank++) {
    if (rank == job->rank) first_id = self->samples + total;
    total += self->sizes[rank].samples;
  }
  shardeal_samples samples = {0};
  shardeal_status status = SHARDEAL_OK;
  if (job->rank <= last && self->sizes[job->rank].samples) {
    status = import_chunk_samples(&self->chunk, &samples, error);
    if (!status) status = import_output_apply(&self->output, &samples, first_id, error);
  }
  status = import_agree(job, status, error);
  self->samples += total;
  return status || total == 0 ? status : shardeal_writer_append(self->writer, &samples, error);
}

/* Collective. A chunk that continues holds up the ranks after it. SHARDEAL_END after the last. */
static shardeal_status pack_round(driver *self, int64_t round, shardeal_error *error) {
  const import_job *job = &self->job;
  chunk_size own = {0};
  double done = 1;
  bool reads = true;
  for (int last = -1; last < 0 || self->sizes[last].continues;) {
    shardeal_status status = reads ? read_chunk(self, round, &own, &done, error) : SHARDEAL_OK;
    status = shardeal_gather(job->comm, status, (int64_t *)&own, 3, (int64_t *)self->sizes,
                             job->request->options, error);
    if (status) return status;
    for (last = 0; last < job->ranks - 1 && !self->sizes[last].continues;) last++;
    status = append(self, last, error);
    if (status) return status;
    reads = job->rank == last;
    if (job->rank <= last) own.samples = 0;
  }
  bool ended = self->sizes[job->ranks - 1].has_ended;
  import_progress(job, "pack", ended ? 1 : done);
  return ended ? SHARDEAL_END : SHARDEAL_OK;
}

static shardeal_status write_strings(const driver *self, shardeal_error *error) {
  int64_t count = 0;
  const import_strings *list;
  for (list = self->job.strings; list; list = list->next) count++;
  shardeal_status status = import_reduce(&self->job, SHARDEAL_OK, &count, 1, SHARDEAL_MAX, error);
  for (list = self->job.strings; !status && count-- > 0; list = list ? list->next : NULL)
    status = list ? shardeal_writer_add_strings(self->writer, list->name, list->items, list->count,
                                                error)
                  : shardeal_writer_add_strings(self->writer, "", NULL, 0, error);
  return status;
}

static shardeal_status finish(driver *self, import_result *result, shardeal_error *error) {
  if (self->samples == 0) return import_fail_empty(&self->job, error);
  memcpy(result->rows, self->output.totals, sizeof result->rows);
  shardeal_status status = import_reduce(&self->job, SHARDEAL_OK, result->rows, SHARDEAL_MAX_LEVELS,
                                         SHARDEAL_SUM, error);
  if (!status) status = write_strings(self, error);
  if (!status) status = shardeal_writer_commit(self->writer, error);
  if (status) return status;
  result->samples = self->samples;
  result->schema = self->output.schema;
  self->output.schema = NULL;
  return SHARDEAL_OK;
}

static void close_driver(driver *self) {
  shardeal_writer_close(self->writer);
  import_output_close(&self->output);
  import_chunk_free(&self->chunk);
  if (self->state && self->format->close) self->format->close(self->state);
  free(self->state);
  free(self->sizes);
  import_job_free(&self->job);
}

/* Collective. A silent look at the input finds the keys with text. `names` and `settings` hold what
 * the request gains. */
static shardeal_status name_texts(MPI_Comm comm, import_request *request, const importer *format,
                                  import_buffer *names, import_buffer *settings,
                                  shardeal_error *error) {
  import_request silent = *request;
  silent.note = NULL;
  driver look = {.format = format};
  shardeal_status status = open_input(&look, comm, &silent, error);
  *names = look.job.texts;
  look.job.texts = (import_buffer){0};
  close_driver(&look);
  if (status) return status;
  for (int i = 0; !status && i < request->settings.count; i++)
    status =
        import_buffer_append(settings, &request->settings.items[i], sizeof(import_setting), error);
  for (size_t at = 0; !status && at < names->size; at += strlen((char *)names->data + at) + 1)
    status = import_buffer_append(settings, &(import_setting){"category", (char *)names->data + at},
                                  sizeof(import_setting), error);
  request->settings =
      (import_settings){settings->data, (int)(settings->size / sizeof(import_setting))};
  return shardeal_agree(comm, status, request->options, error);
}

shardeal_status import_pack(MPI_Comm comm, const import_request *request, const importer *format,
                            import_result *result, shardeal_error *error) {
  driver self = {.format = format};
  *result = (import_result){0};
  shardeal_status status = open_input(&self, comm, request, error);
  if (!status) status = open_writer(&self, error);
  for (int64_t round = 0; !status; round++) status = pack_round(&self, round, error);
  if (status == SHARDEAL_END) status = finish(&self, result, error);
  close_driver(&self);
  return status;
}

shardeal_status import_pack_with_text(MPI_Comm comm, const import_request *request,
                                      const importer *format, import_result *result,
                                      shardeal_error *error) {
  import_request asked = *request;
  import_buffer names = {0}, settings = {0};
  *result = (import_result){0};
  shardeal_status status = SHARDEAL_OK;
  for (const import_option *option = format->options; option->name; option++)
    if (strcmp(option->name, "category") == 0)
      status = name_texts(comm, &asked, format, &names, &settings, error);
  asked.keeps_text = true;
  if (!status) status = import_pack(comm, &asked, format, result, error);
  import_buffer_free(&names);
  import_buffer_free(&settings);
  return status;
}
