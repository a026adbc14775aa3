/* Token files in CoNLL style: a token a line, in columns, and a blank line after a sentence. */
#include "import/conll/layout.h"
#include "import/importer.h"
#include "import/tally.h"
#include "import/text/number.h"
#include "import/text/walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LEVEL "token"

typedef struct conll {
  text_walk walk;
  conll_layout layout;
  import_tally words; /* grouped by column */
  int fields[CONLL_MAX_COLUMNS];
  int64_t first_words[CONLL_MAX_COLUMNS];
  int64_t lines[CONLL_SPAN + 1]; /* by kind */
  int64_t headless;              /* tokens whose head is "_" */
  int flag;                      /* the field that marks the sentences without those, or 0 */
  int64_t highest_head;          /* in the sentence that is being read */
} conll;

static shardeal_status encode(conll *self, int column, const char *word, int32_t *code,
                              shardeal_error *error) {
  if (column != self->layout.head) {
    int64_t entry = tally_find(&self->words, column, word);
    *code = (int32_t)(entry - self->first_words[column]);
    return entry >= 0
               ? SHARDEAL_OK
               : text_fail(&self->walk.input, error, "the file changed while it was being packed");
  }
  text_number head = {.is_integer = true};
  if ((strcmp(word, "_") != 0 && !text_scan_number_word(word, &head)) || !head.is_integer ||
      head.integer < 0 || head.integer > INT32_MAX)
    return text_fail(&self->walk.input, error, "the head '%.40s' is not a token's number", word);
  if (head.integer > self->highest_head) self->highest_head = head.integer;
  *code = (int32_t)(head.integer - 1);
  return SHARDEAL_OK;
}

static shardeal_status take_token(conll *self, text_mode mode, char *line, shardeal_error *error) {
  const conll_layout *layout = &self->layout;
  char *columns[CONLL_MAX_COLUMNS];
  int count = conll_split(layout, line, columns);
  if (count != layout->width)
    return text_fail(&self->walk.input, error,
                     "the line has %d column%s between %s, and the first token has %d", count,
                     count == 1 ? "" : "s", layout->tabs ? "tabs" : "spaces", layout->width);
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; !status && c < count; c++) {
    if (!*layout->names[c].text) continue;
    self->headless += c == layout->head && strcmp(columns[c], "_") == 0;
    if (mode == TEXT_READ) {
      int32_t *code = import_chunk_extend(self->walk.chunk, self->fields[c], 1, &status, error);
      if (code) status = encode(self, c, columns[c], code, error);
    } else if (c != layout->head) {
      tally_add(&self->words, c, columns[c], &status, error);
    }
  }
  return status;
}

/* Numbers may be skipped, unless heads refer to them. */
static shardeal_status check_id(const conll *self, const char *line, int64_t place,
                                shardeal_error *error) {
  if (!self->layout.numbered) return SHARDEAL_OK;
  int64_t id = conll_token_id(line), expected = self->layout.first_id + place;
  if (id == expected || (id > expected && self->layout.head < 0)) return SHARDEAL_OK;
  line = text_skip_spaces(line);
  return text_fail(&self->walk.input, error, "expected the token number %" PRId64 ", not '%.*s'%s",
                   expected, text_shown(line), line,
                   id == self->layout.first_id ? "; a blank line must end each sentence" : "");
}

static shardeal_status pass_sentence(void *state, text_mode mode, shardeal_error *error) {
  conll *self = state;
  int64_t tokens = 0, headless = self->headless;
  char *line;
  shardeal_status status;
  self->highest_head = 0;
  while (!(status = text_next_line(&self->walk.input, &line, error))) {
    conll_line kind = conll_classify(&self->layout, line, tokens > 0);
    self->lines[kind] += mode == TEXT_SURVEY;
    if (tokens > 0 && (kind == CONLL_BLANK || kind == CONLL_DOCUMENT)) break;
    if (kind != CONLL_TOKEN) continue;
    if (mode != TEXT_SKIP) status = check_id(self, line, tokens, error);
    if (mode != TEXT_SKIP && !status) status = take_token(self, mode, line, error);
    if (status) return status;
    tokens++;
  }
  if (status < 0 || tokens == 0) return status;
  if (self->highest_head > tokens)
    return text_fail(&self->walk.input, error,
                     "the sentence that ends here has %" PRId64 " tokens, and the head %" PRId64,
                     tokens, self->highest_head);
  if (mode != TEXT_READ) return SHARDEAL_OK;
  status = import_chunk_add_sample(self->walk.chunk, &tokens, error);
  if (status || !self->flag) return status;
  bool has_heads = self->headless == headless;
  return import_buffer_append(&self->walk.chunk->fields[self->flag], &has_heads, 1, error);
}

static shardeal_status describe(conll *self, import_job *job, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  name_listing sizes = {0};
  for (int c = 0; !status && c < self->layout.width; c++) {
    const char *name = self->layout.names[c].text;
    if (!*name) continue;
    self->fields[c] = shardeal_schema_field_count(job->schema);
    self->first_words[c] = tally_start(&self->words, c);
    status = shardeal_schema_add_field(job->schema, name, SHARDEAL_INT32, LEVEL, 0, NULL,
                                       c == self->layout.head ? LEVEL : NULL, error);
    if (status || c == self->layout.head) continue;
    status = tally_keep(&self->words, c, job, "vocabulary", name, error);
    name_list(&sizes, "%s (%" PRId64 ")", name,
              tally_start(&self->words, c + 1) - self->first_words[c]);
  }
  if (!status && sizes.count) import_note(job, "vocabularies: %s", sizes.text);
  if (status || !self->headless) return status;
  char flag[SHARDEAL_MAX_NAME];
  snprintf(flag, sizeof flag, "has_%s", self->layout.names[self->layout.head].text);
  import_note(job, "heads that are '_', stored as -1: %" PRId64 "; %s is false for their sentences",
              self->headless, flag);
  self->flag = shardeal_schema_field_count(job->schema);
  return shardeal_schema_add_field(job->schema, flag, SHARDEAL_BOOL, NULL, 0, NULL, NULL, error);
}

static void note_lines(const conll *self, const import_job *job) {
  static const char *const names[] = {[CONLL_COMMENT] = "comments",
                                      [CONLL_DOCUMENT] = "-DOCSTART-",
                                      [CONLL_SPAN] = "multiword tokens and empty nodes"};
  name_listing lines = {0};
  for (int kind = CONLL_COMMENT; kind <= CONLL_SPAN; kind++)
    if (self->lines[kind]) name_list(&lines, "%s (%" PRId64 ")", names[kind], self->lines[kind]);
  if (lines.count) import_note(job, "lines left out: %s", lines.text);
}

static shardeal_status open_tokens(void *state, import_job *job, shardeal_error *error) {
  conll *self = state;
  shardeal_status status = conll_find_layout(&self->layout, job->request, error);
  self->walk = (text_walk){job, self->layout.choice, .record = pass_sentence};
  status = text_walk_survey(&self->walk, status, error);
  status = import_reduce(job, status, self->lines, CONLL_SPAN + 1, SHARDEAL_SUM, error);
  status = import_reduce(job, status, &self->headless, 1, SHARDEAL_SUM, error);
  if (!status) status = tally_merge(&self->words, job, error);
  if (status) return status;
  note_lines(self, job);
  return describe(self, job, error);
}

static void close_tokens(void *state) {
  conll *self = state;
  text_close(&self->walk.input);
  tally_free(&self->words);
}

static const import_option options[] = {
    {"names", "A,B,...", .help = "a field name for each column; '-' leaves one out"},
    TEXT_ENCODING_OPTION,
    {0},
};

const importer import_conll = {
    .name = "conll",
    .summary = "a token a line, as codes, with the vocabularies stored",
    .options = options,
    .endings = CONLL_ENDINGS,
    .recognises = conll_recognises,
    .state_size = sizeof(conll),
    .open = open_tokens,
    .read = text_walk_read,
    .close = close_tokens,
};
