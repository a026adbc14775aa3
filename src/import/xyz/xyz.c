/* XYZ and extended XYZ. A frame is a count, a comment, a line per atom, and whatever follows before
 * the next count. */
#include "import/importer.h"
#include "import/text/walk.h"
#include "import/text/words.h"
#include "import/xyz/elements.h"
#include "import/xyz/fields.h"

#include <inttypes.h>
#include <string.h>

#define ENDINGS ".xyz .extxyz .exyz"
#define CHOICE ((text_choice){ENDINGS, .leniency = TEXT_ANY_PLAIN})

enum { PROBED_LINES = 100, USUAL_GROWTH = 8 /* bytes written for a byte of text, at most */ };
enum { FRAMES, ATOMS, STRAY_LINES, COUNTS };

/* Where a group of columns of the current frame goes. */
typedef struct target {
  const xyz_slot *slot; /* NULL if it is left out */
  void *values;
  int64_t next;
} target;

typedef struct xyz {
  text_walk walk;
  xyz_comment comment;
  xyz_fields fields;
  target targets[XYZ_MAX_NAMES + 1]; /* by group of columns */
  int64_t counts[COUNTS];
  xyz_labels labels;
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
    self->counts[STRAY_LINES] += mode == TEXT_SURVEY;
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
    return text_fail(input, error,
                     "by its name this holds CP2K's forces or velocities, and no "
                     "positions; pack the -pos- file alone");
  text_unread(input);
  status = pass_trailer(self, self->walk.job->rank == 0 ? TEXT_SURVEY : TEXT_SKIP, 0, error);
  if (status || input->held) return status;
  return text_fail(input, error, "the file ends without a frame: no line holds a count of atoms");
}

static shardeal_status fail_atom(const xyz *self, const char *word, const xyz_item *column,
                                 const char *expected, shardeal_error *error) {
  word = text_skip_spaces(word);
  if (*word)
    return text_fail(&self->walk.input, error, "'%.*s' is not %s, for the column '%.40s'",
                     text_shown(word), word, expected, column->name);
  return text_fail(&self->walk.input, error,
                   "the line ends before the column '%.40s': an atom of this frame has %" PRId64
                   " columns",
                   column->name, self->comment.words);
}

/* Reads a group of numeric columns into the target's next row, and moves *rest past it. */
static shardeal_status read_numbers(const xyz *self, const xyz_item *column, target *to,
                                    const char **rest, shardeal_error *error) {
  for (int64_t i = 0; i < column->count; i++) {
    text_number number;
    const char *end = text_scan_padded(*rest, &number);
    if (column->kinds == XYZ_BOOL && !(end && (number.real == 0 || number.real == 1)))
      end = xyz_scan_bool(text_skip_spaces(*rest), &number);
    if (!end ||
        (!(column->kinds & XYZ_REAL) && !(text_ends_word(*end) && text_make_integer(&number))))
      return fail_atom(self, *rest, column,
                       column->kinds == XYZ_BOOL      ? "T or F"
                       : column->kinds == XYZ_INTEGER ? "an integer"
                                                      : "a number",
                       error);
    xyz_slot_store(to->slot, to->values, to->next + i, &number);
    *rest = end;
  }
  if (to->slot->is_tensor) xyz_slot_end_row(to->slot, to->values, to->next, column->count);
  to->next += to->slot->width;
  return SHARDEAL_OK;
}

static shardeal_status read_species(xyz *self, const xyz_item *column, target *to,
                                    const char **rest, shardeal_error *error) {
  const char *word = text_skip_spaces(*rest);
  int64_t *z = (int64_t *)to->values + to->next++;
  shardeal_status status =
      xyz_labels_read(&self->labels, word, self->comment.has_types, &self->walk.input, z, error);
  *rest = text_skip_word(word);
  return !status && *z < 0 ? fail_atom(self, word, column, "an element", error) : status;
}

static shardeal_status skip_columns(const xyz *self, const xyz_item *column, const char **rest,
                                    shardeal_error *error) {
  *rest = text_skip_spaces(*rest);
  for (int64_t i = 0; i < column->count; i++, *rest = xyz_next_column(*rest))
    if (!**rest) return fail_atom(self, *rest, column, "", error);
  return SHARDEAL_OK;
}

static shardeal_status read_atom(xyz *self, const char *rest, shardeal_error *error) {
  const xyz_comment *comment = &self->comment;
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; !status && c < comment->column_count; c++) {
    const xyz_item *column = &comment->columns[c];
    target *to = &self->targets[c];
    status = c == comment->species ? read_species(self, column, to, &rest, error)
             : to->slot            ? read_numbers(self, column, to, &rest, error)
                                   : skip_columns(self, column, &rest, error);
  }
  text_number number;
  if (!status && *rest && text_scan_padded(rest, &number))
    return text_fail(&self->walk.input, error,
                     "the line has more than the %" PRId64 " columns of the frame's first atom",
                     comment->words);
  return status;
}

/* `first_atom` is NULL for a frame without atoms. Room for the atoms is made only when reading, as
 * by then the survey has seen that they are there. */
static shardeal_status begin_atoms(xyz *self, text_mode mode, int64_t atoms, const char *first_atom,
                                   shardeal_error *error) {
  static const xyz_slot species = {.field = XYZ_Z, .type = SHARDEAL_INT64, .width = 1};
  static const xyz_slot positions = {.field = XYZ_POS, .type = SHARDEAL_FLOAT64, .width = 3};
  xyz_comment *comment = &self->comment;
  if (first_atom) xyz_comment_add_extra(comment, first_atom);
  if (mode == TEXT_SURVEY)
    return xyz_fields_survey(&self->fields, comment, &self->walk.input, error);
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; c < comment->column_count; c++) {
    const xyz_slot *slot = c == comment->species ? &species
                           : c == comment->positions
                               ? &positions
                               : xyz_fields_claim(&self->fields, XYZ_COLUMN, &comment->columns[c]);
    void *values = slot ? xyz_slot_extend(slot, self->walk.chunk, atoms, &status, error) : NULL;
    self->targets[c] = (target){slot, values, 0};
  }
  return status;
}

static shardeal_status pass_atoms(xyz *self, text_mode mode, int64_t atoms, shardeal_error *error) {
  text_input *input = &self->walk.input;
  int64_t count_line = input->line_number;
  char *line;
  shardeal_status status = text_next_line(input, &line, error);
  if (!status && mode != TEXT_SKIP) status = xyz_comment_parse(&self->comment, input, line, error);
  if (!status && mode != TEXT_SKIP)
    status = xyz_categories_apply(&self->fields.categories, &self->comment, input, error);
  if (!status && mode != TEXT_SKIP && atoms == 0) return begin_atoms(self, mode, 0, NULL, error);
  int64_t atom = 0;
  while (!status && atom < atoms && !(status = text_next_filled_line(input, &line, error))) {
    /* Every mode stops at the same line, so that the first fault is the one that is reported. */
    if (parse_count(line) >= 0) {
      status = SHARDEAL_END;
      break;
    }
    if (atom++ == 0 && mode != TEXT_SKIP) status = begin_atoms(self, mode, atoms, line, error);
    if (!status && mode == TEXT_READ) status = read_atom(self, line, error);
  }
  if (status != SHARDEAL_END) return status;
  return text_fail(input, error,
                   "the frame of line %" PRId64 " ends after %" PRId64 " of its %" PRId64 " atoms",
                   count_line, atom, atoms);
}

static shardeal_status store_frame(xyz *self, int64_t atoms, shardeal_error *error) {
  const xyz_comment *comment = &self->comment;
  import_chunk *chunk = self->walk.chunk;
  shardeal_status status = import_chunk_add_sample(chunk, &atoms, error);
  void *cell = import_chunk_extend(chunk, XYZ_CELL, 1, &status, error);
  void *periodic = import_chunk_extend(chunk, XYZ_PBC, 1, &status, error);
  if (!cell || !periodic) return status;
  memcpy(cell, comment->cell, sizeof comment->cell);
  memcpy(periodic, comment->periodic, sizeof comment->periodic);
  for (const xyz_item *key = comment->keys; key < comment->keys + comment->key_count; key++) {
    const xyz_slot *slot = xyz_fields_claim(&self->fields, XYZ_KEY, key);
    void *row = slot ? xyz_slot_extend(slot, chunk, 1, &status, error) : NULL;
    for (int64_t i = 0; row && i < key->count; i++) {
      const text_number *value = &xyz_comment_values(comment, key)[i];
      if (slot->type == SHARDEAL_FLOAT64 && text_is_rounded(value))
        return text_fail(&self->walk.input, error,
                         "in the frame that ends here, '%.40s' has more digits than float64 holds, "
                         "and the key's other values need that type; --category stores it as codes",
                         key->name);
      xyz_slot_store(slot, row, i, value);
    }
    if (row) xyz_slot_end_row(slot, row, 0, key->count);
  }
  return status ? status : xyz_fields_finish(&self->fields, chunk, atoms, error);
}

static shardeal_status pass_frame(void *state, text_mode mode, shardeal_error *error) {
  xyz *self = state;
  char *line;
  shardeal_status status = text_next_line(&self->walk.input, &line, error);
  if (status) return status;
  int64_t atoms = parse_count(line);
  status = pass_atoms(self, mode, atoms, error);
  if (!status) status = pass_trailer(self, mode, self->comment.words, error);
  if (status || mode == TEXT_SKIP) return status;
  if (mode == TEXT_READ) return store_frame(self, atoms, error);
  self->counts[FRAMES]++;
  self->counts[ATOMS] += atoms;
  return SHARDEAL_OK;
}

/* A wide field that few frames have is filled in for all, so little text can make large chunks. */
static shardeal_status bound_growth(const xyz *self, import_job *job, shardeal_error *error) {
  double bytes = 0, text_bytes = (double)self->walk.text_bytes;
  for (int f = 0; f < shardeal_schema_field_count(job->schema); f++) {
    const shardeal_field *field = shardeal_schema_field(job->schema, f);
    bytes += (double)self->counts[field->level == SHARDEAL_PER_SAMPLE ? FRAMES : ATOMS] *
             (double)field->row_elements * (double)shardeal_type_size(field->type);
  }
  if (bytes > TEXT_FREE_INFLATION && bytes > TEXT_MAX_INFLATION * text_bytes)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: filling in what only some frames have would pass the limit of %d "
                         "times the size of the text",
                         job->request->inputs.items[0], TEXT_MAX_INFLATION);
  if (bytes > USUAL_GROWTH * text_bytes)
    job->chunk_bytes = 1 + (int64_t)((double)job->chunk_bytes * USUAL_GROWTH * text_bytes / bytes);
  return SHARDEAL_OK;
}

static shardeal_status open_frames(void *state, import_job *job, shardeal_error *error) {
  xyz *self = state;
  text_choice choice = text_prefer(job->request->inputs, ENDINGS, CHOICE);
  self->walk = (text_walk){job, choice, self, begin_file, .record = pass_frame};
  self->fields.categories.settings = job->request->settings;
  shardeal_status status = xyz_labels_open(&self->labels, job->request->settings, error);
  if (!status) status = xyz_comment_open(&self->comment, job->request->settings, error);
  status = text_walk_survey(&self->walk, status, error);
  status = import_reduce(job, status, self->counts, COUNTS, SHARDEAL_SUM, error);
  if (status) return status;
  if (self->counts[STRAY_LINES] && self->counts[FRAMES])
    import_note(job, "lines outside the frames, left out: %" PRId64, self->counts[STRAY_LINES]);
  status = xyz_fields_describe(&self->fields, job, self->counts[FRAMES], error);
  return status ? status : bound_growth(self, job, error);
}

static shardeal_status read_chunk(void *state, int64_t number, import_chunk *chunk, double *done,
                                  shardeal_error *error) {
  return text_walk_read(&((xyz *)state)->walk, number, chunk, done, error);
}

static void close_frames(void *state) {
  xyz *self = state;
  text_close(&self->walk.input);
  xyz_comment_free(&self->comment);
  xyz_fields_free(&self->fields);
}

static const import_option options[] = {
    {"category", "KEY", "a key to store as codes, such as config_type", .repeats = true},
    {"atom-names", "elements|protein", .help = "whether CA is calcium, or a protein's carbon"},
    {"types", "A,B,...", .help = "the elements of the atom types 1, 2, ..., as LAMMPS writes them"},
    {"repeated", "first|last", .help = "which value counts if a frame has a key twice"},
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
