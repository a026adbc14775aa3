#include "import/columns/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void column_survey_free(column_survey *survey) {
  tally_free(&survey->keys);
  tally_free(&survey->labels);
  tally_free(&survey->remarks);
  import_buffer_free(&survey->facts);
  import_buffer_free(&survey->text);
}

/* The words with \1 between them, until the next call. */
static const char *join(column_survey *survey, const char *const *words, shardeal_status *status,
                        shardeal_error *error) {
  for (survey->text.size = 0; !*status && *words; words++) {
    *status = import_buffer_append(&survey->text, *words, strlen(*words), error);
    if (!*status) *status = import_buffer_append(&survey->text, words[1] ? "\1" : "", 1, error);
  }
  return survey->text.data;
}

static const char *key_text(column_survey *survey, const column *values, shardeal_status *status,
                            shardeal_error *error) {
  char place[] = {(char)('0' + values->place), '\0'};
  const char *words[] = {values->name, place, values->detail ? values->detail : "",
                         values->indexes ? values->indexes : "", NULL};
  return join(survey, words, status, error);
}

/* From the end, since a name may hold any byte. */
column_key column_survey_key(const column_survey *survey, int64_t key) {
  const char *text = tally_text(&survey->keys, key), *end = strrchr(text, '\1');
  const char *level = (const char *)memrchr(text, '\1', (size_t)(end - text)) + 1;
  column_key found = {.place = (column_place)(level[-2] - '0'), .indexes = end + 1};
  snprintf(found.name, sizeof found.name, "%.*s", (int)(level - 3 - text), text);
  snprintf(found.level, sizeof found.level, "%.*s", (int)(end - level), level);
  return found;
}

shardeal_status column_survey_find(column_survey *survey, const column *values, int64_t *key,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char *text = key_text(survey, values, &status, error);
  *key = status ? -1 : tally_find(&survey->keys, values->place != COLUMN_ON_LEVEL, text);
  return status;
}

shardeal_status column_survey_remark(column_survey *survey, column_place place, const char *detail,
                                     const char *name, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char *text = join(survey, (const char *[]){detail, name, NULL}, &status, error);
  tally_add(&survey->remarks, (int)place, text, &status, error);
  return status;
}

bool column_shapes_differ(const column_shapes *shapes) {
  for (int m = 0; m < COLUMN_MEASURES; m++)
    if (shapes->highest[m] > INT64_MAX - shapes->lowest[m]) return true;
  return false;
}

/* That of a row, or with a length of 0 or more, of so many rows. */
static void add_shape(column_shapes *shapes, const column *values, int64_t length) {
  int64_t size = values->row_elements * (length < 0 ? 1 : length);
  int64_t measures[COLUMN_MEASURES] = {size, values->ndim + (length >= 0), length < 0 ? 0 : length};
  memcpy(measures + COLUMN_AXES + (length >= 0), values->shape, (size_t)values->ndim * 8);
  for (int m = 0; m < COLUMN_MEASURES; m++) {
    if (measures[m] > shapes->highest[m]) shapes->highest[m] = measures[m];
    if (INT64_MAX - measures[m] > shapes->lowest[m]) shapes->lowest[m] = INT64_MAX - measures[m];
  }
  shapes->is_no_tensor |= size != 6 && size != 9;
}

static void add_facts(column_facts *facts, const column *values, int64_t weight) {
  bool is_empty = values->rows * values->row_elements == 0;
  facts->samples += weight * values->count;
  facts->rows += weight * values->rows;
  facts->elements += weight * values->rows * values->row_elements;
  facts->types[is_empty] |= 1 << values->type;
  facts->has_labels |= values->labels != NULL;
  facts->is_flat |= values->is_flat;
  add_shape(&facts->row[is_empty], values, -1);
  if (values->count && !values->lengths) add_shape(&facts->whole, values, -1);
  for (int64_t i = 0, least = INT64_MAX, most = -1; values->lengths && i < values->count; i++) {
    int64_t length = values->lengths[i];
    if (length >= least && length <= most && facts->whole.is_no_tensor) continue;
    add_shape(&facts->whole, values, length);
    least = length < least ? length : least;
    most = length > most ? length : most;
  }
}

static shardeal_status add_labels(column_survey *survey, const column_table *table,
                                  const column *values, int64_t key, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char *label = values->labels;
  for (int64_t i = 0; label && i < values->label_count; i++, label += strlen(label) + 1)
    tally_add(&survey->labels, (int)key, label, &status, error);
  if (status || survey->labels.count <= IMPORT_MAX_CATEGORIES) return status;
  return column_fail(table, 0, error, "from here on '%.40s' is past the limit of %d categories",
                     values->name, IMPORT_MAX_CATEGORIES);
}

/* Names the first sample whose shape is not that of those before it. */
static shardeal_status check_shapes(column_shapes before, const column_table *table,
                                    const column *values, shardeal_error *error) {
  for (int64_t i = 0; values->place == COLUMN_PER_SAMPLE && i < values->count; i++) {
    add_shape(&before, values, values->lengths ? values->lengths[i] : -1);
    if (column_shapes_differ(&before))
      return column_fail(table, column_sample(values, i), error,
                         "field '%s' has another shape than in the first sample; a field whose "
                         "length varies needs an entry in `levels`",
                         values->name);
  }
  return SHARDEAL_OK;
}

/* A key in one table. */
typedef struct seen {
  int64_t samples;
  int64_t *lengths; /* by sample: 0 if it lacks the key, 1 without an axis, or the rows plus 2 */
  uint64_t hash;    /* of those */
} seen;

static shardeal_status add_column(column_survey *survey, const column_table *table,
                                  const column *values, seen *keys, shardeal_error *error) {
  if (values->place >= COLUMN_COUNTS)
    return column_survey_remark(survey, values->place, values->detail, values->name, error);
  shardeal_status status = SHARDEAL_OK;
  const char *text = key_text(survey, values, &status, error);
  int64_t known = survey->keys.count;
  int64_t key = tally_add(&survey->keys, values->place != COLUMN_ON_LEVEL, text, &status, error);
  if (key >= COLUMN_MAX_KEYS)
    return column_fail(table, column_sample(values, 0), error,
                       "the samples are past the limit of %d distinct keys and columns",
                       COLUMN_MAX_KEYS);
  if (key == known) import_buffer_extend(&survey->facts, 1, sizeof(column_facts), &status, error);
  if (status) return status;
  if (survey->is_alike && key == known && survey->samples + column_sample(values, 0) > 0 &&
      values->count)
    return column_fail(table, column_sample(values, 0), error,
                       "field '%s' is not among those of the first sample; missing=\"fill\" takes "
                       "samples that differ",
                       values->name);
  column_facts *facts = column_facts_of(survey, key);
  if (survey->is_alike) status = check_shapes(facts->whole, table, values, error);
  add_facts(facts, values, table->weight);
  seen *own = &keys[key];
  own->samples += values->count;
  bool is_compared = survey->is_alike || values->place != COLUMN_PER_SAMPLE;
  if (is_compared && !own->lengths)
    own->lengths = import_allocate(table->size, sizeof *own->lengths, &status, error);
  for (int64_t i = 0; own->lengths && i < values->count; i++) {
    int64_t sample = column_sample(values, i);
    own->lengths[sample] = values->lengths ? values->lengths[i] + 2 : 1;
    uint64_t mixed =
        ((uint64_t)sample << 32 ^ (uint64_t)own->lengths[sample]) * 0x9e3779b97f4a7c15U;
    own->hash += (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U;
  }
  return status ? status : add_labels(survey, table, values, key, error);
}

static bool is_as_long(const seen *own, const seen *other, int64_t size) {
  if (!other->lengths || own->samples > other->samples) return false;
  if (own->samples == other->samples) return own->hash == other->hash;
  for (int64_t i = 0; i < size; i++)
    if (own->lengths[i] && own->lengths[i] != other->lengths[i]) return false;
  return true;
}

/* A key that comes later is one that this table lacks. */
static void compare_lengths(const column_survey *survey, const seen *keys, int64_t size) {
  for (int64_t key = 0; key < survey->keys.count; key++) {
    column_facts *facts = column_facts_of(survey, key);
    if (!keys[key].lengths || !keys[key].samples) continue;
    for (int64_t other = 0; other < COLUMN_MAX_KEYS; other++)
      if (column_is_as_long(facts, other) && !is_as_long(&keys[key], &keys[other], size))
        facts->unlike[other / 64] |= (uint64_t)1 << other % 64;
  }
}

static shardeal_status check_alike(const column_survey *survey, const column_table *table,
                                   const seen *keys, shardeal_error *error) {
  for (int64_t key = 0; key < survey->keys.count; key++) {
    if (keys[key].samples == table->size || !column_facts_of(survey, key)->samples) continue;
    int64_t sample = 0;
    while (keys[key].lengths && keys[key].lengths[sample]) sample++;
    return column_fail(table, sample, error,
                       "field '%s' is missing; missing=\"fill\" takes samples that differ",
                       column_survey_key(survey, key).name);
  }
  return SHARDEAL_OK;
}

shardeal_status column_survey_add(column_survey *survey, const column_table *table,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  seen *keys = import_allocate(COLUMN_MAX_KEYS, sizeof *keys, &status, error);
  if (!keys) return status;
  for (int c = 0; !status && c < table->count; c++)
    status = add_column(survey, table, &table->columns[c], keys, error);
  if (!status) compare_lengths(survey, keys, table->size);
  if (!status && survey->is_alike) status = check_alike(survey, table, keys, error);
  survey->samples += table->weight * table->size;
  for (int key = 0; key < COLUMN_MAX_KEYS; key++) free(keys[key].lengths);
  free(keys);
  return status;
}

/* Copies this rank's facts and labels into a survey that has the keys of all ranks. */
static shardeal_status renumber(const column_survey *own, column_survey *all,
                                shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int numbers[COLUMN_MAX_KEYS];
  for (int64_t key = 0; key < own->keys.count; key++)
    numbers[key] =
        (int)tally_find(&all->keys, tally_group(&own->keys, key), tally_text(&own->keys, key));
  import_buffer_extend(&all->facts, all->keys.count, sizeof(column_facts), &status, error);
  for (int64_t key = 0; !status && key < own->keys.count; key++) {
    column_facts *facts = column_facts_of(all, numbers[key]);
    *facts = *column_facts_of(own, key);
    memset(facts->unlike, facts->samples ? 0xFF : 0, sizeof facts->unlike);
    for (int64_t other = 0; other < own->keys.count; other++)
      if (column_is_as_long(column_facts_of(own, key), other))
        facts->unlike[numbers[other] / 64] &= ~((uint64_t)1 << numbers[other] % 64);
  }
  for (int64_t i = 0; i < own->labels.count; i++)
    tally_add(&all->labels, numbers[tally_group(&own->labels, i)], tally_text(&own->labels, i),
              &status, error);
  return status;
}

/* Collective. Reduces the bytes from `start` to `end` of each key's facts. */
static shardeal_status reduce_facts(const column_survey *survey, const import_job *job,
                                    shardeal_status status, size_t start, size_t end,
                                    shardeal_reduction reduction, shardeal_error *error) {
  size_t size = end - start, count = (size_t)survey->keys.count;
  char *words = import_allocate(survey->keys.count, size, &status, error),
       *all = survey->facts.data;
  for (size_t key = 0; words && key < count; key++)
    memcpy(words + key * size, all + key * sizeof(column_facts) + start, size);
  status =
      import_reduce(job, status, (int64_t *)words, (int64_t)(count * size / 8), reduction, error);
  for (size_t key = 0; words && !status && key < count; key++)
    memcpy(all + key * sizeof(column_facts) + start, words + key * size, size);
  free(words);
  return status;
}

shardeal_status column_survey_merge(column_survey *survey, const import_job *job,
                                    shardeal_status status, shardeal_error *error) {
  const size_t shapes = offsetof(column_facts, whole), bits = offsetof(column_facts, types);
  column_survey own = {.keys = survey->keys, .facts = survey->facts, .labels = survey->labels};
  survey->keys = survey->labels = (import_tally){0};
  survey->facts = (import_buffer){0};
  for (int64_t key = 0; key < own.keys.count; key++)
    tally_add(&survey->keys, tally_group(&own.keys, key), tally_text(&own.keys, key), &status,
              error);
  status = import_reduce(job, status, &survey->samples, 1, SHARDEAL_SUM, error);
  if (!status) status = tally_merge(&survey->keys, job, error);
  if (!status && survey->keys.count > COLUMN_MAX_KEYS)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the samples are past the limit of %d distinct keys and columns",
                           COLUMN_MAX_KEYS);
  if (!status)
    status =
        reduce_facts(survey, job, renumber(&own, survey, error), 0, shapes, SHARDEAL_SUM, error);
  column_survey_free(&own);
  if (!status) status = reduce_facts(survey, job, status, shapes, bits, SHARDEAL_MAX, error);
  if (!status)
    status = reduce_facts(survey, job, status, bits, sizeof(column_facts), SHARDEAL_OR, error);
  if (!status) status = tally_merge(&survey->remarks, job, error);
  if (!status) status = tally_merge(&survey->labels, job, error);
  if (status || survey->labels.count <= IMPORT_MAX_CATEGORIES) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "the samples are past the limit of %d categories", IMPORT_MAX_CATEGORIES);
}
