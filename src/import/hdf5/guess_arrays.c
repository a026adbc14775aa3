#include "import/hdf5/guess.h"

#include <string.h>

#define MOST_SUMMARISED (256 * IMPORT_MIB) /* values */
#define ROWS_AT_ONCE 65536
#define MOST_CANDIDATES 2048 /* each is held against all the others */

h5in_summary h5in_summarise(const h5in_contents *contents, const h5in_item *item) {
  const h5in_shape *shape = &item->shape;
  h5in_summary summary = {.rises = true, .lowest = INT64_MAX, .highest = INT64_MIN};
  if (!shardeal_type_is_integer(shape->type) || shape->ndim == 0 || shape->ragged_axis >= 0 ||
      h5in_elements(shape, 0) > MOST_SUMMARISED)
    return summary;
  shardeal_error error;
  h5in_source source;
  shardeal_status status = h5in_source_open(contents->file, item->path, &source, &error);
  for (int64_t first = 0; !status && first < shape->length[0]; first += ROWS_AT_ONCE) {
    int64_t left = shape->length[0] - first;
    status = h5in_source_read(&source, first, left < ROWS_AT_ONCE ? left : ROWS_AT_ONCE,
                              SHARDEAL_INT64, &error);
    const int64_t *values = source.values.data;
    for (size_t i = 0; !status && i < source.values.size / sizeof *values; i++) {
      summary.rises &= values[i] >= summary.highest;
      if (values[i] < summary.lowest) summary.lowest = values[i];
      if (values[i] > summary.highest) summary.highest = values[i];
      if (__builtin_add_overflow(summary.sum, values[i], &summary.sum))
        status = SHARDEAL_ERROR_DATA;
    }
  }
  summary.is_known = !status;
  h5in_source_close(&source);
  return summary;
}

typedef struct table {
  const h5in_contents *contents;
  const h5in_item *arrays[MOST_CANDIDATES];
  int count;
  int64_t samples; /* -1 until something tells */
  h5in_guess *guess;
  int64_t lengths[SHARDEAL_MAX_LEVELS]; /* a level's rows in flat arrays, or its slots */
} table;

static int count_of_length(const table *found, int64_t length) {
  int count = 0;
  for (int a = 0; a < found->count; a++) count += found->arrays[a]->shape.length[0] == length;
  return count;
}

static size_t group_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) : 0;
}

/* With `beside`, only a level that is cut by an array in the same group as that path. */
static int find_level(const table *found, bool is_masked, int64_t length, const char *beside) {
  for (int l = 0; l < found->guess->level_count; l++) {
    const char *path = found->guess->levels[l].cut_path;
    if (!path || (found->guess->levels[l].cut == H5IN_MASK) != is_masked ||
        found->lengths[l] != length)
      continue;
    if (!beside || (group_length(path) == group_length(beside) &&
                    strncmp(path, beside, group_length(path)) == 0))
      return l;
  }
  return -1;
}

static void add_cut(table *found, h5in_cut cut, const h5in_item *item, int64_t samples,
                    int64_t length) {
  h5in_guess *guess = found->guess;
  if (found->samples >= 0 && found->samples != samples) return;
  if (guess->level_count == SHARDEAL_MAX_LEVELS ||
      find_level(found, cut == H5IN_MASK, length, cut == H5IN_COUNTS ? NULL : item->path) >= 0)
    return;
  found->samples = samples;
  found->lengths[guess->level_count] = length;
  guess->levels[guess->level_count++] = (h5in_guessed_level){NULL, item->path, cut};
}

/* Offsets end at the length of other arrays, and counts add up to it. */
static void find_flat_cuts(table *found, h5in_cut cut) {
  for (int a = 0; a < found->count; a++) {
    const h5in_item *item = found->arrays[a];
    int64_t entries = item->shape.length[0], samples = entries - (cut == H5IN_OFFSETS);
    if (item->shape.ndim != 1 || samples < 1 || count_of_length(found, entries) == found->count ||
        (found->samples >= 0 && found->samples != samples))
      continue;
    h5in_summary summary = h5in_summarise(found->contents, item);
    bool fits = cut == H5IN_OFFSETS ? summary.rises && summary.lowest == 0 : summary.lowest >= 0;
    int64_t rows = cut == H5IN_OFFSETS ? summary.highest : summary.sum;
    /* As many rows as samples is no sign of a cut, unless it has a group of its own. */
    bool stands_out = (rows != samples && rows != entries) ||
                      (cut == H5IN_OFFSETS && found->samples >= 0 && group_length(item->path) > 0);
    if (summary.is_known && fits && stands_out && count_of_length(found, rows) > 0)
      add_cut(found, cut, item, samples, rows);
  }
}

static void find_masks(table *found) {
  for (int a = 0; a < found->count; a++) {
    const h5in_item *item = found->arrays[a];
    bool says_so = strcasestr(item->path, "mask") || strcasestr(item->path, "valid");
    bool is_flag = item->shape.type == SHARDEAL_BOOL || item->shape.type == SHARDEAL_UINT8;
    if (says_so && is_flag && item->shape.ndim == 2 && item->shape.ragged_axis < 0)
      add_cut(found, H5IN_MASK, item, item->shape.length[0], item->shape.length[1]);
  }
}

static double elements_of(const h5in_item *item) {
  return (double)(item->shape.ragged_axis < 0 ? h5in_elements(&item->shape, 0)
                                              : item->shape.length[0]);
}

/* The one that most of the values have. */
static int64_t commonest_length(const table *found) {
  int64_t best = -1;
  double most = 0;
  for (int a = 0; a < found->count; a++) {
    int64_t length = found->arrays[a]->shape.length[0];
    double elements = 0;
    for (int b = 0; b < found->count; b++)
      elements += found->arrays[b]->shape.length[0] == length ? elements_of(found->arrays[b]) : 0;
    if (elements > most) most = elements, best = length;
  }
  return best;
}

static bool is_cut(const h5in_guess *guess, const h5in_item *item) {
  for (int l = 0; l < guess->level_count; l++)
    if (guess->levels[l].cut_path == item->path) return true;
  return false;
}

static void add_field(table *found, const h5in_item *item) {
  h5in_guess *guess = found->guess;
  const h5in_shape *shape = &item->shape;
  h5in_guessed_field field = {.path = item->path,
                              .level = find_level(found, false, shape->length[0], item->path)};
  field.has_sample_axis =
      shape->length[0] == found->samples && (field.level < 0 || shape->ragged_axis >= 0);
  if (shape->ragged_axis >= 0) {
    if (!field.has_sample_axis || guess->level_count == SHARDEAL_MAX_LEVELS) return;
    field.level = guess->level_count++;
  } else if (field.level < 0 && (!field.has_sample_axis || shape->ndim > 1)) {
    int64_t length = shape->length[field.has_sample_axis];
    field.level = find_level(found, field.has_sample_axis, length, item->path);
    if (field.level < 0) field.level = find_level(found, field.has_sample_axis, length, NULL);
    if (field.level < 0 && !field.has_sample_axis) return;
  }
  guess->fields[guess->field_count++] = field;
}

void h5in_guess_arrays(const h5in_contents *contents, h5in_guess *guess) {
  table found = {.contents = contents, .samples = -1, .guess = guess};
  for (int64_t i = 0; i < contents->count && found.count < MOST_CANDIDATES; i++) {
    const h5in_item *item = &contents->items[i];
    if (item->can_pack && !item->is_attribute && item->shape.ndim > 0 &&
        item->shape.length[0] > 0 && item->shape.ndim <= SHARDEAL_MAX_ROW_AXES + 1)
      found.arrays[found.count++] = item;
  }
  find_flat_cuts(&found, H5IN_OFFSETS);
  find_flat_cuts(&found, H5IN_COUNTS);
  find_masks(&found);
  if (found.samples < 0) found.samples = commonest_length(&found);
  double kept = 0, all = 0;
  for (int a = 0; a < found.count; a++) {
    int before = guess->field_count;
    if (is_cut(guess, found.arrays[a])) continue;
    if (before < H5IN_MOST_GUESSED) add_field(&found, found.arrays[a]);
    all += elements_of(found.arrays[a]);
    if (guess->field_count > before) kept += elements_of(found.arrays[a]);
  }
  if (2 * kept < all) guess->field_count = 0; /* better no command than one that loses most */
}
