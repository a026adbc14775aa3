#include "import/importer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shardeal_status import_job_start(import_job *job, MPI_Comm comm, const import_request *request,
                                 shardeal_error *error) {
  /* Edges take tens of times the room of their atoms. */
  int64_t usual_bytes = request->cutoff > 0 ? IMPORT_MIB / 4 : 2 * IMPORT_MIB;
  *job = (import_job){.request = request,
                      .comm = comm,
                      .cutoff = request->cutoff,
                      .chunk_bytes = request->chunk_bytes ? request->chunk_bytes : usual_bytes};
  MPI_Comm_rank(comm, &job->rank);
  MPI_Comm_size(comm, &job->ranks);
  return shardeal_schema_create(&job->schema, error);
}

void import_job_free(import_job *job) {
  shardeal_schema_destroy(job->schema);
  import_buffer_free(&job->numbers);
  import_buffer_free(&job->texts);
  for (import_strings *next; job->strings; job->strings = next) {
    next = job->strings->next;
    free(job->strings);
  }
}

void import_note(const import_job *job, const char *format, ...) {
  if (job->rank != 0 || !job->request->note) return;
  char text[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  job->request->note(job->request->note_context, text);
}

void import_progress(const import_job *job, const char *stage, double fraction) {
  if (job->rank == 0 && job->request->progress)
    job->request->progress(job->request->progress_context, stage, fraction);
}

shardeal_status import_keep_strings(import_job *job, const char *name, const char *const *strings,
                                    int64_t count, shardeal_error *error) {
  if (job->rank != 0) return SHARDEAL_OK;
  size_t bytes = sizeof(import_strings) + strlen(name) + 1;
  for (int64_t i = 0; i < count; i++) bytes += sizeof(char *) + strlen(strings[i]) + 1;
  shardeal_status status = SHARDEAL_OK;
  import_strings *list = import_allocate(1, bytes, &status, error);
  if (!list) return status;
  char *text = (char *)(list->items + count);
  for (int64_t i = 0; i < count; i++) {
    list->items[i] = text;
    text = stpcpy(text, strings[i]) + 1;
  }
  list->name = memcpy(text, name, strlen(name) + 1);
  list->count = count;
  list->next = job->strings;
  job->strings = list;
  return SHARDEAL_OK;
}

shardeal_status import_poll(const import_request *request, shardeal_status status,
                            shardeal_error *error) {
  return status || !request->poll ? status : request->poll(error);
}

shardeal_status import_agree(const import_job *job, shardeal_status status, shardeal_error *error) {
  status = import_poll(job->request, status, error);
  return shardeal_agree(job->comm, status, job->request->options, error);
}

shardeal_status import_reduce(const import_job *job, shardeal_status status, int64_t *words,
                              int64_t count, shardeal_reduction reduction, shardeal_error *error) {
  status = import_poll(job->request, status, error);
  return shardeal_reduce(job->comm, status, words, SHARDEAL_INT64, count, reduction,
                         job->request->options, error);
}

shardeal_status import_check_same(const import_job *job, int64_t value, shardeal_error *error) {
  int64_t highest[2] = {value, ~value};
  shardeal_status status = import_reduce(job, SHARDEAL_OK, highest, 2, SHARDEAL_MAX, error);
  if (status || highest[0] == ~highest[1]) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH, "the ranks see different versions of %s%s",
                       job->request->inputs.items[0],
                       job->request->inputs.count > 1 ? ", or of another input" : "");
}

shardeal_status import_fail_empty(const import_job *job, shardeal_error *error) {
  const import_list *inputs = &job->request->inputs;
  if (!inputs->count) return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there are no samples");
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s%s no samples, read as %s", inputs->items[0],
                       inputs->count > 1 ? " and the others hold" : " holds", job->format->name);
}
