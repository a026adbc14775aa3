#include "import/xyz/comment.h"

#include "import/text/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_COLUMNS "species:S:1:pos:R:3"

/* Beyond the limit there is room for "comment" and "extra". */
enum { ROOM = XYZ_MAX_NAMES + 1 };

typedef struct parser {
  xyz_comment *comment;
  const text_input *input;
  const char *in;
  char *out; /* the tokens, without quotes and escapes */
  char *properties;
  const char *cell, *periodic; /* as they are written, or NULL */
  bool unclosed;
  shardeal_error *error;
} parser;

shardeal_status xyz_comment_open(xyz_comment *comment, import_settings settings,
                                 shardeal_error *error) {
  comment->repeated = import_value(settings, "repeated");
  shardeal_status status = SHARDEAL_OK;
  comment->keys = import_allocate(ROOM, sizeof(xyz_item), &status, error);
  comment->columns = import_allocate(ROOM, sizeof(xyz_item), &status, error);
  return status;
}

void xyz_comment_free(xyz_comment *comment) {
  free(comment->keys);
  free(comment->columns);
  import_buffer_free(&comment->text);
  import_buffer_free(&comment->values);
  import_buffer_free(&comment->loose_numbers);
}

const char *xyz_scan_bool(const char *text, text_number *number) {
  bool truth = (*text | 0x20) == 't';
  if (!truth && (*text | 0x20) != 'f') return NULL;
  const char *word = truth ? "true" : "false";
  *number = (text_number){truth, truth, true};
  return text + (strncasecmp(text, word, strlen(word)) == 0 ? strlen(word) : 1);
}

/* Takes a key or a value. Quotes and brackets hold spaces, and brackets stay in the token. */
static char *take_token(parser *self, bool is_key) {
  char *token = self->out, *out = token, quote = 0;
  const char *first = self->in, *in = first;
  int depth = 0;
  for (char c; (c = *in); in++) {
    if (c == '\\' && in[1]) {
      *out++ = *++in;
    } else if (quote ? c == quote : c == '"' || (c == '\'' && (in == first || depth))) {
      quote = (char)(quote ? 0 : c);
    } else if (!quote && !depth && (text_is_space(c) || (is_key && c == '='))) {
      break;
    } else {
      if (!quote && (c == '[' || c == '{') && (in == first || depth)) depth++;
      if (!quote && (c == ']' || c == '}') && depth) depth--;
      *out++ = c;
    }
  }
  self->unclosed |= quote || depth;
  *out++ = '\0';
  self->out = out;
  self->in = text_skip_spaces(in);
  return token;
}

/* NULL for a key without a value. In "a= b=1", a's value is empty. */
static char *take_value(parser *self) {
  if (*self->in != '=') return NULL;
  const char *next = text_skip_spaces(++self->in);
  if (next[strcspn(next, "= \t\"'")] != '=') self->in = next;
  return take_token(self, false);
}

static bool separates_values(char c) {
  return text_is_space(c) || c == ',' || c == '[' || c == ']' || c == '{' || c == '}';
}

/* Follows a value's brackets, to see whether they make a matrix. It starts out zeroed. */
typedef struct nesting {
  int64_t depth, lists, rows, width;
  bool irregular;
} nesting;

/* `count` values come before the character. */
static void follow_bracket(nesting *shape, char c, int64_t count) {
  if (c == '[') {
    shape->depth++;
    shape->lists++;
  } else if (c == ']' && shape->depth-- == 2) {
    if (shape->rows++ == 0) shape->width = count;
    shape->irregular |= count != shape->rows * shape->width;
  }
}

/* An integer beyond int64, such as a hash, counts as text. */
static bool is_huge(const char *text, const text_number *number) {
  return fabs(number->real) >= 0x1p63 && text_is_huge_integer(text);
}

/* Numbers or truth values, as a scalar, a list, or a list of lists. Anything else is text. */
static shardeal_status parse_value(parser *self, const char *text, xyz_item *key) {
  nesting shape = {0};
  if (strncmp(text, "_JSON ", 6) == 0) text += 6;
  for (key->first = self->comment->values.size / sizeof(text_number);; key->count++) {
    for (; separates_values(*text); text++) follow_bracket(&shape, *text, key->count);
    if (!*text) break;
    shape.irregular |= shape.depth != 2;
    text_number number;
    const char *end = text_scan_number(text, &number);
    key->kinds |= !end ? XYZ_BOOL : number.is_integer ? XYZ_INTEGER : XYZ_REAL;
    bool lone_small = (*text == 't' || *text == 'f') && (!text[1] || separates_values(text[1]));
    if (!end && !lone_small) end = xyz_scan_bool(text, &number);
    if (!end || (*end && !separates_values(*end)) || is_huge(text, &number)) break;
    shardeal_status status =
        import_buffer_append(&self->comment->values, &number, sizeof number, self->error);
    if (status) return status;
    text = end;
  }
  if (shape.lists > 1) key->kinds |= XYZ_NESTED;
  if (!shape.irregular && shape.depth == 0) key->width = shape.width;
  if (*text || key->count == 0) *key = (xyz_item){.name = key->name, .kinds = XYZ_TEXT};
  return SHARDEAL_OK;
}

/* The format gives these two matrices column by column. */
static void shape_tensor(const xyz_comment *comment, xyz_item *key) {
  if (key->count != 9 || (key->kinds & XYZ_NESTED) ||
      (strcmp(key->name, "stress") != 0 && strcmp(key->name, "virial") != 0))
    return;
  text_number *values = xyz_comment_values(comment, key), given[9];
  memcpy(given, values, sizeof given);
  for (int i = 0; i < 9; i++) values[i] = given[i % 3 * 3 + i / 3];
  key->width = 3;
}

static int find_item(const xyz_item *items, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (items[i].name[0] == name[0] && strcmp(items[i].name, name) == 0) return i;
  return -1;
}

/* `earlier` is the value that the line has given the key before, or NULL. SHARDEAL_END if it stays.
 */
static shardeal_status replace(const parser *self, const char *name, const char *earlier,
                               const char *value) {
  const char *wish = self->comment->repeated;
  if (!earlier || strcmp(earlier, value) == 0) return SHARDEAL_OK;
  if (wish) return strcmp(wish, "first") == 0 ? SHARDEAL_END : SHARDEAL_OK;
  return text_fail(self->input, self->error,
                   "the key '%.40s' is both '%.40s' and '%.40s'; say which counts with --repeated "
                   "first or --repeated last",
                   name, earlier, value);
}

static shardeal_status add_key(parser *self, xyz_item key) {
  xyz_comment *comment = self->comment;
  int place = find_item(comment->keys, comment->key_count, key.name);
  shardeal_status status =
      replace(self, key.name, place < 0 ? NULL : comment->keys[place].text, key.text);
  if (status) return status;
  if (place < 0 && comment->key_count == XYZ_MAX_NAMES)
    return text_fail(self->input, self->error, "the line is past the limit of %d keys",
                     XYZ_MAX_NAMES);
  comment->keys[place < 0 ? comment->key_count++ : place] = key;
  return SHARDEAL_OK;
}

static shardeal_status take_cell(parser *self, const xyz_item *key) {
  shardeal_status status = replace(self, key->name, self->cell, key->text);
  if (status) return status;
  if (key->count != 9 && key->count != 3)
    return text_fail(self->input, self->error, "Lattice needs 9 numbers");
  const text_number *values = xyz_comment_values(self->comment, key);
  memset(self->comment->cell, 0, sizeof self->comment->cell);
  for (int i = 0; i < key->count; i++)
    self->comment->cell[key->count == 9 ? i : 4 * i] = values[i].real;
  self->cell = key->text;
  return SHARDEAL_OK;
}

static shardeal_status take_periodic(parser *self, const xyz_item *key) {
  shardeal_status status = replace(self, key->name, self->periodic, key->text);
  if (status) return status;
  if (key->count != 3 && key->count != 1)
    return text_fail(self->input, self->error, "pbc needs 3 values, each T or F");
  const text_number *values = xyz_comment_values(self->comment, key);
  for (int i = 0; i < 3; i++) self->comment->periodic[i] = values[i % key->count].real != 0;
  self->periodic = key->text;
  return SHARDEAL_OK;
}

/* ASE has text that would pass for a number, or that breaks the line, as a string of JSON. This
 * unpacks one in place, unless it has an escape beyond ASCII. */
static void unpack_string(char *value) {
  static const char start[] = "_JSON \"", letters[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
  if (strncmp(value, start, strlen(start)) != 0) return;
  for (int writes = 0; writes < 2; writes++) {
    const char *in = value + strlen(start), *letter;
    char *out = value;
    for (char c; (c = *in++) != '"'; out++) {
      if (c == '\\' && strncmp(in, "u00", 3) == 0 && strspn(in + 3, "01234567") &&
          strspn(in + 4, "0123456789abcdef")) {
        c = (char)strtol((char[]){in[3], in[4], '\0'}, NULL, 16);
        in += 5;
      } else if (c == '\\') {
        c = (char)(*in && (letter = strchr(letters, *in++)) ? meant[letter - letters] : '\0');
      }
      if (!c) return;
      if (writes) *out = c;
    }
    if (*in) return;
    if (writes) *out = '\0';
  }
}

/* In another case, the format's own keys count only with a value that suits them. */
static shardeal_status take_pair(parser *self, const char *name, char *value) {
  if (strcasecmp(name, "Properties") == 0 && (strchr(value, ':') || name[0] == 'P')) {
    shardeal_status status = replace(self, name, self->properties, value);
    if (!status) self->properties = value;
    return status;
  }
  xyz_item key = {.name = name};
  shardeal_status status = parse_value(self, value, &key);
  if (status) return status;
  unpack_string(value);
  key.text = value;
  if (strcmp(name, "Lattice") == 0 || (key.count == 9 && strcasecmp(name, "Lattice") == 0))
    return take_cell(self, &key);
  if (strcmp(name, "pbc") == 0 || (key.count == 3 && strcasecmp(name, "pbc") == 0))
    return take_periodic(self, &key);
  shape_tensor(self->comment, &key);
  return add_key(self, key);
}

static bool has_key(const char *line, const char *name) {
  for (const char *at = line; (at = strcasestr(at, name)); at++)
    if (*text_skip_spaces(at + strlen(name)) == '=') return true;
  return false;
}

/* Words without a value are flags in extended XYZ, and prose in plain XYZ. Numbers among them, such
 * as QM9's properties, make up the key "comment". */
static shardeal_status take_tokens(parser *self) {
  xyz_comment *comment = self->comment;
  bool extended = has_key(self->in, "Properties") || has_key(self->in, "Lattice");
  xyz_item loose = {.name = "comment"};
  shardeal_status status = SHARDEAL_OK;
  while (!status && *self->in) {
    const char *name = take_token(self, true);
    char *value = take_value(self);
    text_number number;
    if (value && *name) {
      status = take_pair(self, name, value);
    } else if (!value && text_scan_number_word(name, &number) && !strchr(name, ' ') &&
               !text_is_rounded(&number) && !is_huge(name, &number)) {
      status = import_buffer_append(&comment->loose_numbers, &number, sizeof number, self->error);
      loose.kinds |= XYZ_REAL;
      loose.count++;
    } else if (extended && *name) {
      status = take_pair(self, name, memcpy(self->comment->flag, "T", 2));
    } else {
      loose.kinds |= XYZ_TEXT;
    }
    if (status == SHARDEAL_END) status = SHARDEAL_OK;
  }
  if (!status && extended && self->unclosed)
    return text_fail(self->input, self->error, "a quote or bracket is not closed");
  if (status || !loose.kinds) return status;
  loose.first = comment->values.size / sizeof(text_number);
  if (find_item(comment->keys, comment->key_count, loose.name) >= 0) loose.name = "comment_rest";
  if (find_item(comment->keys, comment->key_count, loose.name) >= 0)
    return text_fail(self->input, self->error, "the loose words have no name left: comment_rest");
  comment->keys[comment->key_count++] = loose;
  return import_buffer_append(&comment->values, comment->loose_numbers.data,
                              comment->loose_numbers.size, self->error);
}

static shardeal_status take_column(parser *self, char **rest) {
  static const char letters[] = "LIRS"; /* in the order of the kinds' bits */
  xyz_comment *comment = self->comment;
  const char *name = strsep(rest, ":"), *type = strsep(rest, ":"), *count = strsep(rest, ":");
  const char *letter = count && strlen(type) == 1 ? strchr(letters, *type & ~0x20) : NULL;
  text_number number;
  if (!*name || !letter || !*letter || !text_scan_number_word(count, &number) ||
      !number.is_integer || number.integer < 1 || number.integer > TEXT_MAX_LINE)
    return text_fail(self->input, self->error,
                     "Properties needs NAME:TYPE:COUNT for '%.40s', with the type S, R, I or L",
                     name);
  if (find_item(comment->columns, comment->column_count, name) >= 0)
    return text_fail(self->input, self->error, "Properties names '%.40s' twice", name);
  if (comment->column_count == XYZ_MAX_NAMES)
    return text_fail(self->input, self->error, "Properties is past the limit of %d names",
                     XYZ_MAX_NAMES);
  comment->columns[comment->column_count++] =
      (xyz_item){.name = name, .kinds = 1U << (letter - letters), .count = number.integer};
  comment->words += number.integer;
  return SHARDEAL_OK;
}

/* The first of these names that has `count` columns of one of these kinds, or -1. */
static int find_column(const xyz_comment *comment, const char *names, int count, unsigned kinds) {
  for (int c = 0; c < comment->column_count; c++)
    if (comment->columns[c].count == count && (comment->columns[c].kinds & kinds) &&
        text_is_among(comment->columns[c].name, names))
      return c;
  return -1;
}

static shardeal_status take_columns(parser *self) {
  xyz_comment *comment = self->comment;
  char *rest =
      self->properties ? self->properties : memcpy(self->out, PLAIN_COLUMNS, sizeof PLAIN_COLUMNS);
  shardeal_status status = SHARDEAL_OK;
  while (!status && rest && *rest) status = take_column(self, &rest);
  if (status) return status;
  comment->positions = find_column(comment, "pos|positions", 3, XYZ_REAL | XYZ_INTEGER);
  comment->species = find_column(comment, "Z|numbers", 1, XYZ_INTEGER);
  if (comment->species < 0)
    comment->species = find_column(comment, "species|symbols|element", 1, XYZ_TEXT | XYZ_INTEGER);
  if (comment->positions >= 0 && comment->species >= 0) return SHARDEAL_OK;
  return text_fail(self->input, self->error, "Properties has no %s",
                   comment->positions < 0 ? "pos:R:3" : "species:S:1, and no Z:I:1");
}

shardeal_status xyz_comment_parse(xyz_comment *comment, const text_input *input, const char *line,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  comment->text.size = comment->values.size = comment->loose_numbers.size = 0;
  comment->key_count = comment->column_count = 0;
  comment->words = 0;
  memset(comment->cell, 0, sizeof comment->cell);
  parser self = {.comment = comment, .input = input, .in = text_skip_spaces(line), .error = error};
  self.out = import_buffer_extend(&comment->text, 1, 2 * strlen(line) + sizeof PLAIN_COLUMNS,
                                  &status, error);
  if (!self.out) return status;
  status = take_tokens(&self);
  if (!self.periodic) memset(comment->periodic, self.cell != NULL, sizeof comment->periodic);
  if (!status) status = take_columns(&self);
  comment->has_types =
      !status && comment->columns[comment->species].kinds == XYZ_TEXT && strstr(line, "Timestep");
  return status;
}

void xyz_comment_add_extra(xyz_comment *comment, const char *atom_line) {
  const char *word = text_skip_spaces(atom_line);
  for (int64_t i = 0; i < comment->words && *word; i++) word = xyz_next_column(word);
  if (!*word) return;
  xyz_item extra = {.name = "extra"};
  for (text_number number; text_scan_number_word(word, &number); word = text_next_word(word))
    extra.count++;
  extra.kinds = (extra.count ? XYZ_REAL : 0U) | (*word ? XYZ_TEXT : 0U);
  if (find_item(comment->columns, comment->column_count, extra.name) >= 0) extra.name = "extra:";
  comment->columns[comment->column_count++] = extra;
  comment->words += extra.count;
}

const char *xyz_next_column(const char *word) {
  const char *end = word;
  if (*word == '"')
    for (end++; *end && *end != '"'; end++) end += *end == '\\' && end[1];
  return text_next_word(*end ? end : word);
}
