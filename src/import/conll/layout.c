#include "import/conll/layout.h"

#include "import/text/number.h"
#include "import/text/walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNIVERSAL_NAMES "-,tokens,lemma,upos,xpos,feats,head,deprel,deps,misc"

enum { PROBED_LINES = 500, LONG_SENTENCE = 100, UNIVERSAL_WIDTH = 10, UNIVERSAL_HEAD = 6 };

static const char *separators(const conll_layout *layout) {
  return layout->tabs ? "\t" : " \t";
}

static const char *end_of_columns(const char *line) {
  const char *end = line + strlen(line);
  while (end > line && text_is_space(end[-1])) end--;
  return end;
}

static int count_columns(const conll_layout *layout, const char *line) {
  if (!layout->tabs) return text_count_words(line);
  int count = 1;
  for (const char *end = end_of_columns(line); line < end; line++) count += *line == '\t';
  return count;
}

int conll_split(const conll_layout *layout, char *line, char **columns) {
  int count = 0;
  line[end_of_columns(line) - line] = '\0';
  while (line) {
    char *column = strsep(&line, separators(layout));
    if (!layout->tabs && !*column) continue;
    char *first = column + strspn(column, " ");
    first[end_of_columns(first) - first] = '\0';
    if (count < CONLL_MAX_COLUMNS) columns[count] = first;
    count++;
  }
  return count;
}

/* '#' also starts tokens, such as hashtags: those lines have the table's columns. */
static bool is_comment(const conll_layout *layout, const char *line, bool inside) {
  if (line[0] != '#') return false;
  if (layout->numbered) return true;
  if (inside) return false;
  bool remark =
      line[1] == ' ' && *text_skip_spaces(line + 1) && (layout->tabs || strchr(line, '='));
  return count_columns(layout, line) != layout->width ||
         (remark && (!layout->tabs || line[1 + strspn(line + 1, " ")] != '\t'));
}

conll_line conll_classify(const conll_layout *layout, const char *line, bool inside) {
  const char *word = text_skip_spaces(line);
  if (!*word) return CONLL_BLANK;
  if (is_comment(layout, line, inside)) return CONLL_COMMENT;
  if (strncmp(word, "-DOCSTART-", 10) == 0) return CONLL_DOCUMENT;
  if (!layout->numbered || !text_is_digit(*word)) return CONLL_TOKEN;
  while (text_is_digit(*word)) word++;
  return *word == '-' || *word == '.' ? CONLL_SPAN : CONLL_TOKEN;
}

int64_t conll_token_id(const char *line) {
  text_number id;
  bool found = text_scan_number_word(text_skip_spaces(line), &id) && id.is_integer;
  return found && id.integer >= 0 && id.integer <= INT32_MAX ? id.integer : -1;
}

/* Takes the width from the first token, and sees whether most of the first ones are numbered. */
static shardeal_status measure(conll_layout *layout, text_input *input, shardeal_error *error) {
  char *line;
  shardeal_status status = SHARDEAL_OK;
  int tokens = 0, in_turn = 0;
  int64_t previous = -1;
  layout->numbered = true;
  for (int i = 0; i < PROBED_LINES && !(status = text_next_line(input, &line, error));
       i += layout->width > 0) {
    conll_line kind = conll_classify(layout, line, false);
    if (kind == CONLL_BLANK) previous = -1;
    if (kind != CONLL_TOKEN && (kind != CONLL_SPAN || layout->width)) continue;
    if (!layout->width) {
      layout->tabs = memchr(line, '\t', (size_t)(end_of_columns(line) - line));
      layout->width = count_columns(layout, line);
    }
    if (kind != CONLL_TOKEN) continue;
    int64_t id = conll_token_id(line);
    if (tokens++ == 0) layout->first_id = id != 0;
    in_turn += id == (previous < 0 ? layout->first_id : previous + 1);
    previous = id;
  }
  layout->numbered = layout->width > 2 && in_turn * 2 > tokens;
  if (layout->width > CONLL_MAX_COLUMNS)
    return text_fail(input, error, "the line is past the limit of %d columns", CONLL_MAX_COLUMNS);
  if (layout->width) return status == SHARDEAL_END ? SHARDEAL_OK : status;
  return status == SHARDEAL_END
             ? shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s holds no tokens", input->files.name)
             : status;
}

static shardeal_status take_names(conll_layout *layout, const char *names, shardeal_error *error) {
  int count = 0, kept = 0;
  for (const char *name = names; name; count++) {
    int length = (int)strcspn(name, ",");
    if (count < layout->width && strncmp(name, "-", (size_t)length) != 0) {
      snprintf(layout->names[count].text, sizeof(plain_name), "%.*s", length, name);
      kept++;
    }
    name = name[length] ? name + length + 1 : NULL;
  }
  if (count == layout->width && kept > 0) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "--names needs %d entries, one for each column, and not all of them '-'",
                       layout->width);
}

static void choose_names(conll_layout *layout) {
  for (int c = layout->numbered; c < layout->width; c++) {
    char *name = layout->names[c].text;
    if (c == layout->numbered || c == layout->width - 1)
      snprintf(name, sizeof(plain_name), "%s", c == layout->numbered ? "tokens" : "tags");
    else
      snprintf(name, sizeof(plain_name), "column_%d", c + 1);
  }
}

shardeal_status conll_find_layout(conll_layout *layout, const import_request *request,
                                  shardeal_error *error) {
  text_input input;
  layout->choice = text_prefer(request->inputs, CONLL_ENDINGS, CONLL_CHOICE);
  shardeal_status status = text_peek(&input, request, layout->choice, error);
  if (!status) status = measure(layout, &input, error);
  text_close(&input);
  if (status) return status;
  bool universal = layout->numbered && layout->first_id == 1 && layout->width == UNIVERSAL_WIDTH;
  layout->head = universal ? UNIVERSAL_HEAD : -1;
  const char *names = import_value(request->settings, "names");
  if (names || universal) return take_names(layout, names ? names : UNIVERSAL_NAMES, error);
  choose_names(layout);
  return SHARDEAL_OK;
}

static bool has_fraction(const char *line) {
  for (const char *word = line; *word; word = text_next_word(word)) {
    const char *digits = word + (*word == '-'), *mark = digits + strspn(digits, "0123456789");
    if (mark > digits && (*mark == '.' || *mark == ',') && text_is_digit(mark[1])) return true;
  }
  return false;
}

/* Tokens show by tags such as B-PER among Os, or by blank lines among rows that end in a word.
 * Tables and prose have those too, but tables have fractions or long blocks, and prose no columns.
 */
static bool starts_like_tokens(text_input *input) {
  int rows = 0, tags = 0, words = 0, fractions = 0, breaks = 0, aligned = 0, width = 0;
  bool after_blank = false;
  char *line;
  for (int i = 0; i < PROBED_LINES && !text_next_line(input, &line, NULL); i++) {
    line = text_trim(line);
    if (strncmp(line, "-DOCSTART-", 10) == 0) return true;
    if (*line == '#') continue;
    breaks += *line && after_blank && rows > 1;
    after_blank = !*line;
    if (!*line) continue;
    const char *last = line + strlen(line);
    while (last > line && !text_is_space(last[-1])) last--;
    text_number number;
    rows++;
    tags +=
        last > line && (strcmp(last, "O") == 0 || (strchr("BIESLU", last[0]) && last[1] == '-'));
    words += last > line && !text_scan_number(last, &number) && !strpbrk(last, ",;");
    fractions += has_fraction(line);
    aligned += text_count_words(line) == width;
    width = text_count_words(line);
  }
  bool sentences = breaks > 1 && rows < (breaks + 1) * LONG_SENTENCE && fractions * 2 < rows &&
                   aligned * 2 >= rows;
  return tags * 10 > rows * 9 || (sentences && words * 10 > rows * 8);
}

bool conll_recognises(const char *path) {
  return text_probe(path, (text_choice){CONLL_ENDINGS, .leniency = TEXT_STRICT}, NULL) ||
         (!text_has_ending(path, ".csv") && text_probe(path, CONLL_CHOICE, starts_like_tokens));
}
