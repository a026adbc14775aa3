#include "import/text/walk.h"

#include <inttypes.h>

static shardeal_status next_file(text_walk *walk, shardeal_error *error) {
  shardeal_status status = text_next_file(&walk->input, error);
  if (status) return status;
  walk->file_count++;
  walk->in_file = true;
  status = walk->begin_file ? walk->begin_file(walk, error) : SHARDEAL_OK;
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

static shardeal_status walk_chunk(text_walk *walk, int64_t number, text_mode mode,
                                  shardeal_error *error) {
  int64_t first = number * walk->job->chunk_bytes, end = first + walk->job->chunk_bytes;
  shardeal_status status = SHARDEAL_OK;
  while (!status && walk->input.offset < end) {
    if (!walk->in_file) {
      status = next_file(walk, error);
      continue;
    }
    status = walk->record(walk, walk->input.offset < first ? TEXT_SKIP : mode, error);
    if (status == SHARDEAL_END) {
      walk->in_file = false;
      status = SHARDEAL_OK;
    }
  }
  return status == SHARDEAL_END && walk->input.offset > first ? SHARDEAL_OK : status;
}

static shardeal_status restart(text_walk *walk, shardeal_error *error) {
  text_close(&walk->input);
  walk->in_file = false;
  walk->file_count = 0;
  return text_open(&walk->input, walk->job->request, walk->choice, error);
}

void text_note_left_out(const name_listing *left_out, const import_job *job) {
  if (left_out->count) import_note(job, "files left out: %s", left_out->text);
}

shardeal_status text_walk_survey(text_walk *walk, shardeal_status status, shardeal_error *error) {
  const import_job *job = walk->job;
  if (!status) status = restart(walk, error);
  for (int64_t number = job->rank; !status; number += job->ranks) {
    status = walk_chunk(walk, number, TEXT_SURVEY, error);
    if (!status && walk->end_chunk) status = walk->end_chunk(walk, error);
    status = import_poll(job->request, status, error);
    import_progress(job, "survey", text_files_fraction(&walk->input.files));
  }
  if (status == SHARDEAL_END) {
    if (!walk->noted) text_note_left_out(&walk->input.files.left_out, job);
    walk->noted = true;
    walk->text_bytes = walk->input.offset;
    status = restart(walk, error);
  }
  status = import_agree(job, status, error);
  return status ? status : import_check_same(job, walk->text_bytes, error);
}

shardeal_status text_walk_read(void *state, int64_t number, import_chunk *chunk, double *done,
                               shardeal_error *error) {
  text_walk *walk = state;
  walk->chunk = chunk;
  shardeal_status status = walk_chunk(walk, number, TEXT_READ, error);
  *done = text_files_fraction(&walk->input.files);
  if (status == SHARDEAL_END && walk->input.offset != walk->text_bytes)
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "the input changed while it was being packed");
  return status;
}

shardeal_status text_peek(text_input *input, const import_request *request, text_choice choice,
                          shardeal_error *error) {
  shardeal_status status = text_open(input, request, choice, error);
  if (!status) status = text_next_file(input, error);
  if (status == SHARDEAL_END)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s holds no file that ends in one of: %s",
                         request->inputs.items[0], choice.endings ? choice.endings : "anything");
  return status;
}

bool text_probe(const char *path, text_choice choice, bool (*judge)(text_input *input)) {
  text_input input;
  import_request request = {.inputs = {&path, 1}};
  bool found = !text_peek(&input, &request, choice, NULL);
  input.is_probe = true;
  found = found && (!judge || judge(&input));
  text_close(&input);
  return found;
}

text_choice text_prefer(import_list inputs, const char *endings, text_choice otherwise) {
  text_choice own = {endings, .leniency = TEXT_ANY_INPUT};
  for (int i = 0; i < inputs.count; i++)
    if (!text_has_ending(inputs.items[i], endings) && !text_probe(inputs.items[i], own, NULL))
      return otherwise;
  return own;
}
