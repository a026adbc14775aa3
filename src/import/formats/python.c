#include "import/formats/python.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static shardeal_status send_request(python_reader *self, const import_job *job,
                                    shardeal_error *error) {
  const import_request *request = job->request;
  import_buffer *words = &self->passes.bytes;
  shardeal_status status = child_start(&self->child, request, error);
  if (!status)
    status = import_buffer_append(words, request->files.data, request->files.size, error);
  char share[128];
  snprintf(share, sizeof share, "%s %d %d %" PRId64 " %d", job->format->module, job->rank,
           job->ranks, job->chunk_bytes, !request->chunk_bytes && request->cutoff == 0);
  if (*request->refusal.message)
    child_add_pair(words, "refusal", request->refusal.message, &status, error);
  child_add_pair(words, "share", share, &status, error);
  for (int i = 0; i < request->settings.count; i++)
    child_add_pair(words, request->settings.items[i].name, request->settings.items[i].value,
                   &status, error);
  return status ? status : child_send(&self->child, words, error);
}

/* An answer whose bytes, if it has any, are a table for the survey alone. */
static shardeal_status look_at_answer(python_reader *self, int64_t *number, shardeal_error *error) {
  shardeal_status status = child_receive(&self->child, number, &self->passes.bytes, error);
  return status || !self->passes.bytes.size ? status : column_passes_look(&self->passes, error);
}

/* Collective. The ranks take the inputs in turn. */
static shardeal_status share_headers(python_reader *self, const import_job *job,
                                     shardeal_status status, shardeal_error *error) {
  if (!status) status = look_at_answer(self, &self->inputs, error);
  status = import_agree(job, status, error);
  if (!status) status = import_check_same(job, self->inputs, error);
  if (status) return status;
  self->ends = import_allocate(2 * self->inputs, sizeof *self->ends, &status, error);
  self->outlined = self->ends ? self->ends + self->inputs : NULL;
  for (int64_t i = job->rank; self->ends && !status && i < self->inputs; i += job->ranks) {
    status = look_at_answer(self, &self->ends[i], error);
    self->outlined[i] = self->passes.bytes.size > 0;
  }
  status = import_reduce(job, status, self->ends, 2 * self->inputs, SHARDEAL_MAX, error);
  for (int64_t i = 0; self->ends && !status && i < self->inputs; i++)
    self->ends[i] = self->passes.parts += self->ends[i];
  return status;
}

static int64_t input_of(const python_reader *self, int64_t part) {
  int64_t low = 0, high = self->inputs;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (self->ends[middle] <= part)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool is_outlined(void *context, int64_t part) {
  const python_reader *self = context;
  return part < self->passes.parts && self->outlined[input_of(self, part)];
}

/* This rank's parts in the order in which the two passes take them, so that the child works ahead.
 */
static shardeal_status send_parts(python_reader *self, const import_job *job,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_buffer *pairs = &self->passes.bytes;
  pairs->size = 0;
  for (int pass = 0; self->outlined && pass < 2; pass++)
    for (int64_t part = job->rank; !status && part < self->passes.parts; part += job->ranks) {
      int64_t input = input_of(self, part),
              pair[] = {input, part - (input ? self->ends[input - 1] : 0)};
      if (self->outlined[input] == pass)
        status = import_buffer_append(pairs, pair, sizeof pair, error);
    }
  return status ? status : child_send(&self->child, pairs, error);
}

static shardeal_status read_table(void *context, int64_t part, import_buffer *bytes,
                                  bool *continues, shardeal_error *error) {
  python_reader *self = context;
  if (part >= self->passes.parts) return SHARDEAL_END;
  int64_t number;
  shardeal_status status = child_receive(&self->child, &number, bytes, error);
  *continues = number > 0;
  return status;
}

shardeal_status python_open(void *state, import_job *job, shardeal_error *error) {
  python_reader *self = state;
  self->passes = (column_passes){read_table, is_outlined, .context = self};
  shardeal_status status = share_headers(self, job, send_request(self, job, error), error);
  if (!status) status = import_agree(job, send_parts(self, job, error), error);
  return status ? status : column_passes_survey(&self->passes, job, error);
}

shardeal_status python_read(void *state, int64_t number, import_chunk *chunk, double *done,
                            shardeal_error *error) {
  return column_passes_read(&((python_reader *)state)->passes, number, chunk, done, error);
}

void python_close(void *state) {
  python_reader *self = state;
  child_stop(&self->child);
  column_passes_close(&self->passes);
  free(self->ends);
}
