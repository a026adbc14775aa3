/* Both hashes are sums with a term for each value, which is keyed by its field and its place. */
#include "choosing/contents.h"

#include "base/hash.h"
#include "base/roles.h"
#include "source/union.h"

#include <math.h>

#define STEP UINT64_C(0x9E3779B97F4A7C15) /* from the key of one place to the next */

typedef struct shd_ingredient {
  uint64_t key;
  double scale; /* to angstrom and eV */
  bool is_group;
} ingredient;

void shd_contents_free(shd_contents *contents) {
  free(contents->inputs);
  free(contents->ingredients);
  shd_buffer_free(&contents->room);
}

static shardeal_status make_room(shd_contents *self, int most, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  self->inputs = shd_allocate(most, sizeof *self->inputs, &status, error);
  self->ingredients = shd_allocate(most, sizeof *self->ingredients, &status, error);
  return status;
}

static shardeal_status add(shd_contents *self, const shardeal_dataset *dataset, const char *name,
                           const char *key, shardeal_error *error) {
  self->ingredients[self->count] = (ingredient){.key = shd_hash_text(0, key), .scale = 1};
  return shd_input_find_or_role(dataset, name, &self->inputs[self->count++], error);
}

static shardeal_status add_all(shd_contents *self, const shardeal_dataset *dataset,
                               bool with_assigned, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < dataset->schema->field_count; f++) {
    const char *name = dataset->schema->fields[f].name;
    if (!shd_is_flag(dataset->schema, f) && strcmp(name, SHD_PART_FIELD) != 0 &&
        (with_assigned || !dataset->from[f].assigned))
      status = add(self, dataset, name, name, error);
  }
  if (status || self->count > 0) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the view has no field to tell its samples apart by");
}

static uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

const uint64_t *shd_run_words(const shd_run_values *run, const shd_input *input, shd_buffer *room,
                              shardeal_status *status, shardeal_error *error) {
  shardeal_type type = input->values.field->type;
  if (!shardeal_type_is_float(type))
    return shd_run_values_as(run, input, type == SHARDEAL_UINT64 ? type : SHARDEAL_INT64, room,
                             status, error);
  uint64_t *words = shd_buffer_reserve(room, run->count, sizeof *words, status, error);
  if (words)
    *status = shardeal_convert(run->values, type, words, SHARDEAL_FLOAT64, run->count, error);
  for (int64_t i = 0; words && !*status && i < run->count; i++) {
    uint64_t size = words[i] << 1; /* without the sign */
    words[i] = size == 0 ? 0 : size > bits_of(INFINITY) << 1 ? UINT64_MAX : words[i];
  }
  return *status ? NULL : words;
}

/* Identities */

shardeal_status shd_identities_open(shd_contents *contents, const shardeal_dataset *dataset,
                                    const char *const *names, int count, shardeal_error *error) {
  shardeal_status status = make_room(contents, count ? count : dataset->schema->field_count, error);
  for (int i = 0; !status && i < count; i++)
    status = add(contents, dataset, names[i], names[i], error);
  return status || count ? status : add_all(contents, dataset, true, error);
}

shardeal_status shd_identities_take(void *contents, const shd_run *run, void *identities,
                                    shardeal_error *error) {
  shd_contents *self = contents;
  shd_identity *all = memset(identities, 0, (size_t)run->count * sizeof *all);
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < self->count; f++) {
    const shd_run_values *values = &run->inputs[f];
    const uint64_t *word = shd_run_words(values, &self->inputs[f], &self->room, &status, error);
    for (int64_t i = 0; word && i < run->count; i++) {
      uint64_t key = self->ingredients[f].key, first = 0, second = 0;
      for (int64_t left = values->rows[i] * self->inputs[f].values.field->row_elements; left > 0;
           left--, key += STEP) {
        uint64_t mixed = shd_mix(*word++ + STEP);
        first += shd_mix(mixed ^ key);
        second += shd_mix((mixed << 32 | mixed >> 32) + key);
      }
      all[i].words[0] += first;
      all[i].words[1] += second;
    }
  }
  return status;
}

/* Lots */

/* Atoms go by their structure, so that new labels don't move them. It adds none for other data. */
static shardeal_status add_structure(shd_contents *self, const shardeal_dataset *dataset,
                                     shardeal_error *error) {
  const shardeal_field_role roles[] = {SHARDEAL_ELEMENTS, SHARDEAL_POSITIONS, SHARDEAL_CELL};
  const char *names[3] = {NULL};
  shardeal_status status = SHARDEAL_OK;
  for (int r = 0; !status && r < 3 && (r == 0 || names[r - 1]); r++)
    status = shd_dataset_find_role(dataset, roles[r], &names[r], error);
  for (int r = 0; !status && names[1] && r < 3 && names[r]; r++)
    status = add(self, dataset, names[r], shardeal_field_role_name(roles[r]), error);
  return status;
}

shardeal_status shd_lots_open(shd_contents *contents, const shardeal_dataset *dataset,
                              const char *by, shardeal_error *error) {
  const shardeal_dataset *steps = dataset; /* a window goes by its anchor */
  while (steps->windows) steps = steps->parent;
  shd_input group = {0};
  shardeal_status status = make_room(contents, steps->schema->field_count + 4, error);
  if (!status && by) status = shd_input_find_number(dataset, by, &group, error);
  if (status) return status;
  if (by && !group.has.field && !group.values.field->categories &&
      !shardeal_type_is_float(group.values.field->type))
    steps = NULL; /* no sample can lack its group */
  if (steps) status = add_structure(contents, steps, error);
  if (steps && !status && contents->count == 0) status = add_all(contents, steps, false, error);
  for (int f = 0; !status && f < contents->count; f++) {
    shd_whereabouts *found = &contents->inputs[f].values;
    double scale = shardeal_field_scale(found->field);
    if (!found->assigned) found->factor = 0; /* the source's field has the source's units */
    if (!isnan(scale)) contents->ingredients[f].scale = scale;
  }
  if (status || !by) return status;
  contents->inputs[contents->count] = group;
  contents->ingredients[contents->count++] = (ingredient){shd_hash_text(0, "by"), 1, true};
  return SHARDEAL_OK;
}

static bool is_whole(double value) {
  return fabs(value) < 0x1p63 && value == (double)(int64_t)value;
}

/* A whole number is itself in any type. Others count as far as float32 has digits, so that neither
 * a cast nor the widening of a join changes the word. */
static uint64_t word_of_real(double value) {
  enum { DROPPED = 52 - 23 };
  if (isnan(value)) return 0;
  if (is_whole(value)) return (uint64_t)(int64_t)value;
  uint64_t bits = bits_of(value);
  bits = (bits + (UINT64_C(1) << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1)) >> DROPPED << DROPPED;
  memcpy(&value, &bits, sizeof value);
  return is_whole(value) ? (uint64_t)(int64_t)value : bits;
}

/* Says whether the value is there. A category goes by its name. */
static bool find_word(const shardeal_field *field, double scale, const void *values, int64_t at,
                      uint64_t *word) {
  if (shardeal_type_is_float(field->type)) {
    double value = ((const double *)values)[at];
    *word = word_of_real(value * scale);
    return !isnan(value);
  }
  *word = ((const uint64_t *)values)[at];
  if (!field->categories) return true;
  bool is_named = *word < (uint64_t)field->category_count;
  *word = is_named ? shd_hash_text(0, field->categories[*word]) : 0;
  return is_named;
}

/* Neither a missing value nor a 0 has a term, since a join fills in fields and columns with those.
 * The group comes last, and replaces the sum. */
shardeal_status shd_lots_take(shd_contents *contents, const shd_run *run, uint64_t *lots,
                              shardeal_error *error) {
  memset(lots, 0, (size_t)run->count * sizeof *lots);
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < contents->count; f++) {
    const shd_input *input = &contents->inputs[f];
    const shardeal_field *field = input->values.field;
    ingredient own = contents->ingredients[f];
    const void *values =
        shardeal_type_is_float(field->type)
            ? shd_run_values_as(&run->inputs[f], input, SHARDEAL_FLOAT64, &contents->room, &status,
                                error)
            : shd_run_words(&run->inputs[f], input, &contents->room, &status, error);
    for (int64_t i = 0, at = 0; values && i < run->count; i++)
      for (int64_t k = 0; k < run->inputs[f].rows[i] * field->row_elements; k++) {
        uint64_t word;
        if (!find_word(field, own.scale, values, at++, &word)) continue;
        if (own.is_group) lots[i] = 0;
        if (word) lots[i] += shd_hash(own.key + (uint64_t)k * STEP, word);
      }
  }
  return status;
}
