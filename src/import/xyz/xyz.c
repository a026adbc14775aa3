/* XYZ and extended XYZ. A frame is a count, a comment, a line per atom, and whatever follows before
 * the next count. */
#include "import/columns/builder.h"
#include "import/columns/fields.h"
#include "import/text/walk.h"
#include "import/text/words.h"
#include "import/xyz/comment.h"
#include "import/xyz/elements.h"

#include <inttypes.h>
#include <string.h>

#define ENDINGS ".xyz .extxyz .exyz"
#define CHOICE ((text_choice){ENDINGS, .leniency = TEXT_ANY_PLAIN})

enum { PROBED_LINES = 100, USUAL_GROWTH = 8 /* bytes written for a byte of text, at most */ };

typedef struct xyz {
  text_walk walk;
  xyz_comment comment;
  xyz_labels labels;
  column_builder builder;
  column key_form; /* kept, since to clear one for each key takes long */
  column_fields fields;
  void *targets[XYZ_MAX_NAMES + 1]; /* by group of columns: its next value, or NULL if left out */
  int64_t stray_lines;
} xyz;

/* The number of atoms, if the line holds that alone; else -1. */
static int64_t parse_count(const char *line) {
  text_number number;
  line = text_skip_spaces(line);
  const char *end = text_is_digit(*line) ? text_scan_number(line, &number) : NULL;
  return end && number.is_integer && !*text_skip_spaces(end) ? number.integer : -1;
}

static const char *scan_vector(const char *text, double vector[3]) {
  for (int i = 0; text && i < 3; i++) {
    text_number number = {0};
    text = text_scan_number_word(text_skip_spaces(text), &number);
    vector[i] = number.real;
  }
  return text;
}

/* `words` is what an atom's line has in the frame before, or 0. */
static bool looks_like_atom(const char *line, int64_t words) {
  double vector[3];
  const char *word = text_skip_spaces(line);
  if (xyz_atomic_number(word) >= 0 && scan_vector(text_skip_word(word), vector)) return true;
  if (text_count_words(line) != words) return false;
  while (*word && !scan_vector(word, vector)) word = text_next_word(word);
  return *word;
}

static bool starts_like_frames(text_input *input) {
  char *line;
  for (int i = 0; i < PROBED_LINES && !text_next_line(input, &line, NULL); i++) {
    if (parse_count(line) < 1 || text_next_line(input, &line, NULL)) continue;
    if (strstr(line, "Properties=")) return true;
    if (text_next_line(input, &line, NULL)) break;
    if (looks_like_atom(line, 0)) return true;
  }
  return false;
}

static bool recognises(const char *path) {
  return text_probe(path, (text_choice){ENDINGS, .leniency = TEXT_STRICT}, NULL) ||
         text_probe(path, CHOICE, starts_like_frames);
}

/* Takes a line such as "VEC1 4.0 0 0", which gives a periodic cell vector. */
static bool take_cell_vector(xyz_comment *comment, const char *line) {
  line = text_skip_spaces(line);
  double vector[3];
  if (strncmp(line, "VEC", 3) != 0 || line[3] < '1' || line[3] > '3' ||
      !scan_vector(line + 4, vector))
    return false;
  memcpy(comment->cell + 3 * (line[3] - '1'), vector, sizeof vector);
  comment->periodic[line[3] - '1'] = true;
  return true;
}

/* Reads up to the next count. An atom among these lines shows that a count was wrong or lost. */
static shardeal_status pass_trailer(xyz *self, text_mode mode, int64_t words,
                                    shardeal_error *error) {
  text_input *input = &self->walk.input;
  char *line;
  shardeal_status status;
  while (!(status = text_next_filled_line(input, &line, error)) && parse_count(line) < 0) {
    if (mode == TEXT_SKIP || (words && take_cell_vector(&self->comment, line))) continue;
    if (looks_like_atom(line, words))
      return text_fail(input, error, "an atom outside any frame: %s",
                       words ? "the count of atoms above it is too small, or a count is damaged"
                             : "a frame starts with a line that holds only its count of atoms");
    self->stray_lines += mode == TEXT_SURVEY;
  }
  if (!status) text_unread(input);
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

/* CP2K writes them as it writes positions, to PROJECT-frc-1.xyz and PROJECT-vel-1.xyz. */
static bool holds_other_vectors(const char *name) {
  return text_has_ending(name, "-frc-1.xyz -vel-1.xyz");
}

static shardeal_status begin_file(void *state, shardeal_error *error) {
  xyz *self = state;
  text_input *input = &self->walk.input;
  char *line;
  shardeal_status status = text_next_filled_line(input, &line, error);
  if (status) return status;
  if (holds_other_vectors(input->files.name))
    return text_fail(
        input, error,
        "by its name this holds CP2K's forces or velocities, and no "
        "positions; give the folder with CP2K's output in it, or the -pos- file alone");
  text_unread(input);
  status = pass_trailer(self, self->walk.job->rank == 0 ? TEXT_SURVEY : TEXT_SKIP, 0, error);
  if (status || input->held) return status;
  return text_fail(input, error, "the file ends without a frame: no line holds a count of atoms");
}

static shardeal_status fail_atom(const xyz *self, const char *word, const xyz_item *item,
                                 const char *expected, shardeal_error *error) {
  word = text_skip_spaces(word);
  if (*word)
    return text_fail(&self->walk.input, error, "'%.*s' is not %s, for the column '%.40s'",
                     text_shown(word), word, expected, item->name);
  return text_fail(&self->walk.input, error,
                   "the line ends before the column '%.40s': an atom of this frame has %" PRId64
                   " columns",
                   item->name, self->comment.words);
}

static shardeal_type type_of(const xyz_item *item) {
  return item->kinds & XYZ_REAL      ? SHARDEAL_FLOAT64
         : item->kinds & XYZ_INTEGER ? SHARDEAL_INT64
                                     : SHARDEAL_BOOL;
}

/* Returns the place after it. */
static void *store(void *to, const xyz_item *item, const text_number *number) {
  if (item->kinds & XYZ_REAL) return (double *)memcpy(to, &number->real, 8) + 1;
  if (item->kinds & XYZ_INTEGER) return (int64_t *)memcpy(to, &number->integer, 8) + 1;
  *(bool *)to = number->integer != 0;
  return (bool *)to + 1;
}

/* Reads a group of numeric columns into the target's next row, and moves *rest past it. */
static shardeal_status read_numbers(const xyz *self, const xyz_item *item, void **to,
                                    const char **rest, shardeal_error *error) {
  for (int64_t i = 0; i < item->count; i++) {
    text_number number;
    const char *end = text_scan_padded(*rest, &number);
    if (item->kinds == XYZ_BOOL && !(end && (number.real == 0 || number.real == 1)))
      end = xyz_scan_bool(text_skip_spaces(*rest), &number);
    if (!end ||
        (!(item->kinds & XYZ_REAL) && !(text_ends_word(*end) && text_make_integer(&number))))
      return fail_atom(self, *rest, item,
                       item->kinds == XYZ_BOOL      ? "T or F"
                       : item->kinds == XYZ_INTEGER ? "an integer"
                                                    : "a number",
                       error);
    *to = store(*to, item, &number);
    *rest = end;
  }
  return SHARDEAL_OK;
}

static shardeal_status read_species(xyz *self, const xyz_item *item, void **to, const char **rest,
                                    shardeal_error *error) {
  const char *word = text_skip_spaces(*rest);
  int64_t *z = *to;
  *to = z + 1;
  shardeal_status status =
      xyz_labels_read(&self->labels, word, self->comment.has_types, &self->walk.input, z, error);
  *rest = text_skip_word(word);
  return !status && *z < 0 ? fail_atom(self, word, item, "an element", error) : status;
}

static shardeal_status skip_columns(const xyz *self, const xyz_item *item, const char **rest,
                                    shardeal_error *error) {
  *rest = text_skip_spaces(*rest);
  for (int64_t i = 0; i < item->count; i++, *rest = xyz_next_column(*rest))
    if (!**rest) return fail_atom(self, *rest, item, "", error);
  return SHARDEAL_OK;
}

static shardeal_status read_atom(xyz *self, const char *rest, shardeal_error *error) {
  const xyz_comment *comment = &self->comment;
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; !status && c < comment->column_count; c++) {
    const xyz_item *item = &comment->columns[c];
    void **to = &self->targets[c];
    status = c == comment->species ? read_species(self, item, to, &rest, error)
             : *to                 ? read_numbers(self, item, to, &rest, error)
                                   : skip_columns(self, item, &rest, error);
  }
  text_number number;
  if (!status && *rest && text_scan_padded(rest, &number))
    return text_fail(&self->walk.input, error,
                     "the line has more than the %" PRId64 " columns of the frame's first atom",
                     comment->words);
  return status;
}

/* Returns room for an item's numbers, or NULL if it has none or this is the survey. */
static void *add_item(xyz *self, const xyz_item *item, column *form, shardeal_status *status,
                      shardeal_error *error) {
  if (item->kinds & XYZ_TEXT)
    column_builder_add(&self->builder,
                       &(column){item->name, COLUMN_TEXT, .place = COLUMN_LEFT_OUT, .rows = -1},
                       status, error);
  form->name = item->name;
  form->type = type_of(item);
  return item->kinds & ~(unsigned)XYZ_TEXT ? column_builder_add(&self->builder, form, status, error)
                                           : NULL;
}

/* `first_atom` is NULL for a frame without atoms. Room for the atoms is made only when reading, as
 * by then the survey has seen that they are there. */
static shardeal_status begin_atoms(xyz *self, int64_t atoms, const char *first_atom,
                                   shardeal_error *error) {
  static const xyz_item species = {"z", XYZ_INTEGER, .count = 1};
  xyz_comment *comment = &self->comment;
  if (first_atom) xyz_comment_add_extra(comment, first_atom);
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; c < comment->column_count; c++) {
    xyz_item *item = &comment->columns[c];
    if (c == comment->positions) *item = (xyz_item){"pos", XYZ_REAL, .count = 3};
    column form = {
        .detail = "node", .ndim = item->count > 1, .shape = {item->count}, .rows = atoms};
    bool is_own = c == comment->positions || c == comment->species;
    if (!is_own && text_is_exactly_among(item->name, "z|pos")) /* so that it is another key */
      form.place = COLUMN_KEY, form.detail = NULL;
    bool is_spare = c != comment->species && strcmp(item->name, "species") == 0;
    self->targets[c] =
        is_spare ? NULL
                 : add_item(self, c == comment->species ? &species : item, &form, &status, error);
  }
  return status;
}

static shardeal_status pass_atoms(xyz *self, text_mode mode, int64_t atoms, shardeal_error *error) {
  text_input *input = &self->walk.input;
  int64_t count_line = input->line_number;
  char *line;
  shardeal_status status = text_next_line(input, &line, error);
  if (!status && mode != TEXT_SKIP) status = xyz_comment_parse(&self->comment, input, line, error);
  if (!status && mode != TEXT_SKIP && atoms == 0) return begin_atoms(self, 0, NULL, error);
  int64_t atom = 0;
  while (!status && atom < atoms && !(status = text_next_filled_line(input, &line, error))) {
    /* Every mode stops at the same line, so that the first fault is the one that is reported. */
    if (parse_count(line) >= 0) {
      status = SHARDEAL_END;
      break;
    }
    if (atom++ == 0 && mode != TEXT_SKIP) status = begin_atoms(self, atoms, line, error);
    if (!status && mode == TEXT_READ) status = read_atom(self, line, error);
  }
  if (status != SHARDEAL_END) return status;
  return text_fail(input, error,
                   "the frame of line %" PRId64 " ends after %" PRId64 " of its %" PRId64 " atoms",
                   count_line, atom, atoms);
}

static bool is_category(const xyz *self, const xyz_item *key) {
  const char *named;
  import_settings settings = self->walk.job->request->settings;
  for (int use = 0; key->text && (named = import_value_at(settings, "category", use)); use++)
    if (strcmp(named, key->name) == 0) return true;
  return false;
}

/* A key `cell` is not the frame's own. */
static column_place place_of(const xyz_item *key) {
  return strcmp(key->name, "cell") == 0 ? COLUMN_KEY : COLUMN_PER_SAMPLE;
}

/* An empty value counts as none. */
static shardeal_status add_category(xyz *self, const xyz_item *key, shardeal_error *error) {
  if (strlen(key->text) > IMPORT_MAX_CATEGORY_BYTES)
    return text_fail(&self->walk.input, error,
                     "the value of '%.40s' is past the limit of %d bytes in a category", key->name,
                     IMPORT_MAX_CATEGORY_BYTES);
  column form = {key->name, .place = place_of(key), .type = SHARDEAL_INT64, .rows = -1,
                 .labels = key->text};
  shardeal_status status = SHARDEAL_OK;
  if (*key->text) column_builder_add(&self->builder, &form, &status, error);
  return status;
}

static shardeal_status add_key(xyz *self, xyz_item *key, shardeal_error *error) {
  if (is_category(self, key)) return add_category(self, key, error);
  shardeal_status status = SHARDEAL_OK;
  static const column hartree = {"E", "hartree", .place = COLUMN_UNITS, .rows = -1};
  if (strcmp(key->name, "E") == 0 && strcmp(self->comment.keys[0].name, "i") == 0) /* of CP2K */
    column_builder_add(&self->builder, &hartree, &status, error);
  column *form = &self->key_form;
  form->place = place_of(key);
  form->is_flat = (key->kinds & XYZ_NESTED) && !key->width;
  form->ndim = key->width > 0;
  form->shape[0] = key->width;
  form->rows = key->width ? key->count / key->width : key->count > 1 ? key->count : -1;
  void *to = add_item(self, key, form, &status, error);
  for (int64_t i = 0; to && i < key->count; i++) {
    const text_number *value = &xyz_comment_values(&self->comment, key)[i];
    if ((key->kinds & XYZ_REAL) && text_is_rounded(value))
      return text_fail(&self->walk.input, error,
                       "in the frame that ends here, '%.40s' has more digits than float64 holds",
                       key->name);
    to = store(to, key, value);
  }
  return status;
}

static shardeal_status end_frame(xyz *self, int64_t line, shardeal_error *error) {
  static const column cell = {
      "cell",   .place = COLUMN_PER_SAMPLE, .type = SHARDEAL_FLOAT64, .ndim = 1, .shape = {3},
      .rows = 3};
  static const column periodic = {
      "pbc",     .place = COLUMN_PER_SAMPLE, .type = SHARDEAL_BOOL, .ndim = 1, .shape = {3},
      .rows = -1};
  xyz_comment *comment = &self->comment;
  shardeal_status status = SHARDEAL_OK;
  void *to = column_builder_add(&self->builder, &cell, &status, error);
  if (to) memcpy(to, comment->cell, sizeof comment->cell);
  to = column_builder_add(&self->builder, &periodic, &status, error);
  if (to) memcpy(to, comment->periodic, sizeof comment->periodic);
  for (int k = 0; !status && k < comment->key_count; k++)
    status = add_key(self, &comment->keys[k], error);
  return status
             ? status
             : column_builder_end_sample(&self->builder, self->walk.input.files.name, line, error);
}

static shardeal_status pass_frame(void *state, text_mode mode, shardeal_error *error) {
  xyz *self = state;
  char *line;
  shardeal_status status = text_next_line(&self->walk.input, &line, error);
  if (status) return status;
  int64_t comment_line = self->walk.input.line_number + 1;
  self->builder.keeps_values = mode == TEXT_READ;
  status = pass_atoms(self, mode, parse_count(line), error);
  if (!status) status = pass_trailer(self, mode, self->comment.words, error);
  return status || mode == TEXT_SKIP ? status : end_frame(self, comment_line, error);
}

static shardeal_status survey_chunk(void *state, shardeal_error *error) {
  xyz *self = state;
  column_table table;
  shardeal_status status = column_builder_finish(&self->builder, &table, error);
  if (!status) status = column_survey_add(&self->fields.survey, &table, error);
  column_builder_clear(&self->builder);
  return status;
}

static shardeal_status open_frames(void *state, import_job *job, shardeal_error *error) {
  xyz *self = state;
  text_choice choice = text_prefer(job->request->inputs, ENDINGS, CHOICE);
  self->walk = (text_walk){job, choice, begin_file, pass_frame, .end_chunk = survey_chunk};
  shardeal_status status = xyz_labels_open(&self->labels, job->request->settings, error);
  if (!status) status = xyz_comment_open(&self->comment, job->request->settings, error);
  status = text_walk_survey(&self->walk, status, error);
  status = import_reduce(job, status, &self->stray_lines, 1, SHARDEAL_SUM, error);
  if (!status) status = column_fields_settle(&self->fields, job, status, error);
  if (status) return status;
  if (self->stray_lines)
    import_note(job, "lines outside the frames, left out: %" PRId64, self->stray_lines);
  /* A wide field that few frames have is filled in for all, so little text can make large chunks.
   */
  double share = USUAL_GROWTH * (double)self->walk.text_bytes / self->fields.bytes;
  if (self->fields.bytes > TEXT_FREE_INFLATION && share * TEXT_MAX_INFLATION < USUAL_GROWTH)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: its fields would pass the limit of %d times the size of the text",
                         job->request->inputs.items[0], TEXT_MAX_INFLATION);
  if (share < 1) job->chunk_bytes = 1 + (int64_t)((double)job->chunk_bytes * share);
  return SHARDEAL_OK;
}

static shardeal_status read_chunk(void *state, int64_t number, import_chunk *chunk, double *done,
                                  shardeal_error *error) {
  xyz *self = state;
  column_table table;
  column_builder_clear(&self->builder);
  shardeal_status status = text_walk_read(&self->walk, number, chunk, done, error);
  if (!status) status = column_builder_finish(&self->builder, &table, error);
  return status ? status : column_fit(&self->fields, &table, chunk, error);
}

static void close_frames(void *state) {
  xyz *self = state;
  text_close(&self->walk.input);
  xyz_comment_free(&self->comment);
  column_builder_free(&self->builder);
  column_fields_free(&self->fields);
}

static const import_option options[] = {
    {"category", "KEY", "a key to store as codes, such as config_type", .repeats = true},
    {"atom-names", "elements|protein", "whether CA is calcium, or a protein's carbon",
     .is_choice = true},
    {"types", "A,B,...", .help = "the elements of the atom types 1, 2, ..., as LAMMPS writes them"},
    {"repeated", "first|last", "which value counts if a frame has a key twice", .is_choice = true},
    TEXT_ENCODING_OPTION,
    {0},
};

const importer import_xyz = {
    .name = "xyz",
    .alias = "extxyz",
    .summary = "XYZ and extended XYZ: z, pos, cell, pbc, other columns and keys",
    .options = options,
    .endings = ENDINGS,
    .recognises = recognises,
    .state_size = sizeof(xyz),
    .open = open_frames,
    .read = read_chunk,
    .close = close_frames,
};
