/* Passes over files of records, such as frames, rows or sentences. A record belongs to the chunk in
 * which its text starts. Every rank finds the bounds of all records, and parses only its own. */
#pragma once

#include "import/importer.h"
#include "import/text/input.h"

typedef enum text_mode {
  TEXT_SKIP,   /* find the record's end */
  TEXT_SURVEY, /* learn what the schema needs */
  TEXT_READ    /* add the record to the chunk */
} text_mode;

/* It is the first member of an importer's state. */
typedef struct text_walk {
  /* Set by the importer. */
  import_job *job;
  text_choice choice;
  /* Reads what comes before a file's first record. It may be NULL. */
  shardeal_status (*begin_file)(void *state, shardeal_error *error);
  /* Handles the file's next record. SHARDEAL_END if there is none. */
  shardeal_status (*record)(void *state, text_mode mode, shardeal_error *error);
  /* NULL, or what to do after a chunk of the survey. */
  shardeal_status (*end_chunk)(void *state, shardeal_error *error);

  text_input input;
  import_chunk *chunk; /* for TEXT_READ */
  int64_t file_count;  /* begun in this pass */
  int64_t text_bytes;  /* of all inputs, after a survey */
  bool in_file, noted;
} text_walk;

/* Collective. Unless some rank passes a failure, each surveys its chunks. Then the walk is at the
 * start again. */
shardeal_status text_walk_survey(text_walk *walk, shardeal_status status, shardeal_error *error);

/* An importer's `read`. */
shardeal_status text_walk_read(void *state, int64_t number, import_chunk *chunk, double *done,
                               shardeal_error *error);

/* For files that have been gone through to their end. */
void text_note_left_out(const name_listing *left_out, const import_job *job);

/* Opens the first file that `choice` takes, for a look at its start. The caller closes `input`. */
shardeal_status text_peek(text_input *input, const import_request *request, text_choice choice,
                          shardeal_error *error);

/* For `recognises`: whether `choice` takes a file, and `judge`, unless NULL, accepts the first. */
bool text_probe(const char *path, text_choice choice, bool (*judge)(text_input *input));

/* Only the members with these endings if each folder and archive has some, as the rest are then
 * side files. Else `otherwise`. */
text_choice text_prefer(import_list inputs, const char *endings, text_choice otherwise);
