#include "import/columns/forms.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PADDED "these differ in length between samples, and are padded with NaN"
#define TENSORS                                                                                    \
  "these come in several forms, and are stored as 3 x 3; 6 numbers are xx yy zz yz xz xy"
#define FLAT "these lists of lists are no matrix of one shape, and are stored flat"
#define UNSURE "these are as long as the samples' one number of atoms, and are stored per sample"

shardeal_type column_common_type(int64_t types) {
  size_t signed_size = 0, unsigned_size = 0, float_size = 0;
  for (shardeal_type type = SHARDEAL_INT8; type <= SHARDEAL_FLOAT64; type++)
    if (types >> type & 1)
      *(type >= SHARDEAL_FLOAT16 ? &float_size
        : type >= SHARDEAL_UINT8 ? &unsigned_size
                                 : &signed_size) = shardeal_type_size(type);
  size_t whole = signed_size > unsigned_size ? signed_size : unsigned_size;
  size_t size = float_size    ? (float_size > 2 * whole ? float_size : 2 * whole)
                : signed_size ? (signed_size > unsigned_size ? signed_size : 2 * unsigned_size)
                              : unsigned_size;
  if (size == 0 || size > 8) return size ? SHARDEAL_FLOAT64 : SHARDEAL_BOOL;
  shardeal_type type = float_size ? SHARDEAL_FLOAT16 : signed_size ? SHARDEAL_INT8 : SHARDEAL_UINT8;
  while (shardeal_type_size(type) < size) type++;
  return type;
}

typedef struct chooser {
  column_survey *survey;
  column_draft *drafts;
  int64_t count;
  int64_t positions; /* the key of the field pos, or -1 */
  shardeal_status status;
  shardeal_error *error;
} chooser;

static void remark(chooser *self, const char *text, const char *name) {
  if (!self->status)
    self->status = column_survey_remark(self->survey, COLUMN_REMARK, text, name, self->error);
}

static bool is_named(const column_draft *draft, const char *name) {
  return strcmp(draft->name, name) == 0;
}

static bool names_a_tensor(const column_draft *draft) {
  return strcasestr(draft->name, "stress") || strcasestr(draft->name, "virial");
}

static bool has_size(const column_shapes *shapes, int64_t size) {
  return column_least_size(shapes) == size && shapes->highest[COLUMN_SIZE] == size;
}

static const column_shapes *rows_of(const column_facts *facts) {
  return &facts->row[!facts->types[0]];
}

/* A structure's cell, periodicity and tensors are lists without rows. */
static bool is_list(const chooser *self, const column_draft *draft) {
  const column_shapes *whole = &draft->facts->whole;
  if (!*draft->name || draft->key.place != COLUMN_LIST) return false;
  if (names_a_tensor(draft)) return whole->is_no_tensor || self->positions < 0;
  return !(is_named(draft, "cell") && has_size(whole, 9)) &&
         !(is_named(draft, "pbc") && has_size(whole, 3));
}

static bool can_share(const column_draft *draft) {
  return !draft->facts->is_flat && !column_shapes_differ(rows_of(draft->facts));
}

/* Of lists that equally many samples have, the positions come first. */
static int64_t rank_of(const column_draft *draft) {
  return 2 * draft->facts->samples + (is_named(draft, "pos") || is_named(draft, "positions"));
}

static column_draft *next_list(const chooser *self) {
  column_draft *best = NULL;
  for (column_draft *draft = self->drafts; draft < self->drafts + self->count; draft++)
    if (!*draft->level && is_list(self, draft) && (!best || rank_of(draft) > rank_of(best)))
      best = draft;
  return best;
}

/* A list joins the first whose lengths it has. The level is named after that one. */
static void share_levels(const chooser *self) {
  for (column_draft *first; (first = next_list(self));) {
    const char *name = is_named(first, "pos") ? "node" : first->name;
    bool is_taken = strcmp(name, "sample") == 0;
    for (int64_t key = 0; key < self->count; key++)
      is_taken |=
          self->drafts[key].key.place == COLUMN_LIST && !strcmp(self->drafts[key].level, name);
    snprintf(first->level, sizeof first->level, "%.250s%s", name, is_taken ? "_2" : "");
    for (column_draft *other = self->drafts; other < self->drafts + self->count; other++)
      if (!*other->level && is_list(self, other) && can_share(first) && can_share(other) &&
          column_is_as_long(other->facts, first - self->drafts))
        memcpy(other->level, first->level, sizeof other->level);
  }
}

/* A key of 1, 2, 3, 6 or 9 numbers needn't be per atom because all frames have so many atoms. */
static void place_key(chooser *self, column_draft *draft) {
  static const char *const words[] = {"forces", "charges", "spins", "magmoms", "atom", NULL};
  if (self->positions < 0 || !column_is_as_long(draft->facts, self->positions)) return;
  const int64_t *most = draft->facts->whole.highest, length = most[COLUMN_AXES];
  bool is_sure = column_shapes_differ(&draft->facts->whole) ||
                 (length > 3 && (most[COLUMN_NDIM] > 1 || (length != 6 && length != 9)));
  for (const char *const *word = words; *word; word++) is_sure |= !!strcasestr(draft->name, *word);
  if (is_sure)
    memcpy(draft->level, self->drafts[self->positions].level, sizeof draft->level);
  else if (most[COLUMN_SIZE] > 1)
    remark(self, UNSURE, draft->key.name);
}

static void set_shape(column_draft *draft, column_form form, int ndim, const int64_t *shape) {
  draft->form = form;
  draft->ndim = ndim;
  memcpy(draft->shape, shape, (size_t)ndim * sizeof *shape);
}

/* The names that have one usual shape, in however many ways they come. */
static bool take_usual_shape(chooser *self, column_draft *draft, const column_shapes *shapes) {
  static const int64_t threes[] = {3, 3};
  bool is_mixed = column_shapes_differ(shapes), is_per_sample = !*draft->level;
  int64_t most = shapes->highest[COLUMN_SIZE];
  bool is_usual = is_per_sample && self->positions >= 0 &&
                  (is_named(draft, "stress") || (is_named(draft, "virial") && most == 9));
  if (is_per_sample && is_named(draft, "cell") && has_size(shapes, 9)) {
    set_shape(draft, COLUMN_PADDED, 2, threes);
  } else if (names_a_tensor(draft) && !shapes->is_no_tensor &&
             ((is_mixed && most == 9) || is_usual)) {
    set_shape(draft, COLUMN_TENSOR, 2, threes);
    if (!shardeal_type_is_float(draft->type)) draft->type = SHARDEAL_FLOAT64;
    if (is_mixed) remark(self, TENSORS, draft->name);
  } else if (has_size(shapes, 1) && (draft->key.place == COLUMN_KEY || is_named(draft, "energy") ||
                                     is_named(draft, "free_energy"))) {
    set_shape(draft, COLUMN_PADDED, 0, threes);
  } else if (is_named(draft, "move_mask") && column_least_size(shapes) == 1 && most == 3) {
    set_shape(draft, COLUMN_REPEATED, 1, threes);
  }
  return draft->form != COLUMN_EXACT;
}

static void reconcile(chooser *self, column_draft *draft, const column_shapes *shapes) {
  int64_t least = column_least_size(shapes), most = shapes->highest[COLUMN_SIZE];
  if (self->survey->is_alike && !self->status) {
    self->status = shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                                 "field '%s' differs in shape between samples, with %" PRId64
                                 " to %" PRId64 " numbers in a "
                                 "row; a field whose length varies needs an entry in `levels`",
                                 draft->name, least, most);
  } else if (draft->key.place == COLUMN_LIST && *draft->level) {
    set_shape(draft, COLUMN_FLATTENED, 0, &most);
  } else {
    set_shape(draft, COLUMN_PADDED, 1, &most);
  }
  if (draft->form == COLUMN_FLATTENED || shapes->highest[COLUMN_NDIM] > 1)
    remark(self, FLAT, draft->name);
  if (draft->form != COLUMN_PADDED || least == most) return;
  char sizes[SHARDEAL_MAX_NAME + 64];
  snprintf(sizes, sizeof sizes, "%s (%" PRId64 " to %" PRId64 ")", draft->name, least, most);
  remark(self, PADDED, sizes);
  if (!draft->facts->has_labels) draft->type = SHARDEAL_FLOAT64;
}

static void choose_form(chooser *self, column_draft *draft) {
  const column_facts *facts = draft->facts;
  const column_shapes *shapes = *draft->level ? rows_of(facts) : &facts->whole;
  draft->type =
      facts->has_labels ? SHARDEAL_INT64 : column_common_type(facts->types[!facts->types[0]]);
  if (facts->is_flat) remark(self, FLAT, draft->name);
  bool keeps_shapes = self->survey->is_alike && self->survey->is_literal;
  if (!keeps_shapes && take_usual_shape(self, draft, shapes)) return;
  if (column_shapes_differ(shapes))
    reconcile(self, draft, shapes);
  else
    set_shape(draft, COLUMN_EXACT, (int)shapes->highest[COLUMN_NDIM],
              shapes->highest + COLUMN_AXES);
}

shardeal_status column_choose_forms(column_survey *survey, column_draft *drafts,
                                    shardeal_error *error) {
  chooser self = {survey, drafts, survey->keys.count, -1, SHARDEAL_OK, error};
  for (int64_t key = 0; key < self.count; key++) {
    memcpy(drafts[key].level, drafts[key].key.level, sizeof drafts->level);
    if (is_named(&drafts[key], "pos")) self.positions = key;
  }
  share_levels(&self);
  for (column_draft *draft = drafts; draft < drafts + self.count; draft++) {
    if (*draft->name && draft->key.place == COLUMN_KEY) place_key(&self, draft);
    if (*draft->name) choose_form(&self, draft);
  }
  return self.status;
}
