/* The groups at one depth make a grid, with a row for each group and a column for each path in it.
 * Axes whose lengths agree in every group are taken for the same axis. */
#include "import/hdf5/guess.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define DEEPEST_GRID 4
#define LONGEST_PREFIX 64

typedef struct grid {
  const h5in_contents *contents;
  int depth, width;
  int64_t height;
  int64_t covered; /* cells of the common columns */
  const char *paths[H5IN_MOST_GUESSED];
  bool is_common[H5IN_MOST_GUESSED]; /* whether all groups have it, with equally many axes */
  import_buffer cells;
  char pattern[H5IN_PATTERN_SIZE]; /* for --groups; empty unless they are the bulk of the file */
} grid;

/* What the names of the groups start with, and the characters that follow. */
typedef struct naming {
  const char *prefix;
  size_t length;
  bool follows[256];
} naming;

static const h5in_item *cell(const grid *table, int64_t group, int column) {
  return ((const h5in_item **)table->cells.data)[group * table->width + column];
}

/* The part of an item's path inside its group. */
static const char *inside(const h5in_item *item, const h5in_span *group) {
  return item->path + group->length + (item->path[group->length] == '/');
}

static void choose_columns(grid *table, const h5in_span *model) {
  const h5in_item *items = table->contents->items;
  for (int64_t i = model->first; i < model->end && table->width < H5IN_MOST_GUESSED; i++) {
    table->is_common[table->width] = true;
    if (items[i].can_pack) table->paths[table->width++] = inside(&items[i], model);
  }
}

static void note_name(naming *names, const char *path, size_t length) {
  const char *end = path + length, *slash = memrchr(path, '/', length),
             *name = slash ? slash + 1 : path;
  if (!names->prefix) *names = (naming){.prefix = name, .length = LONGEST_PREFIX};
  size_t same = 0;
  while (same < names->length && name + same + 1 < end && name[same] == names->prefix[same] &&
         (isalpha((unsigned char)name[same]) || name[same] == '_'))
    same++;
  if (same < names->length) {
    *names = (naming){.prefix = names->prefix, .length = same};
    names->follows[(unsigned char)names->prefix[same]] = true;
  }
  names->follows[(unsigned char)name[same]] = true;
}

/* A group with none of the columns gets no row. */
static shardeal_status add_row(grid *table, const h5in_span *group, naming *names,
                               shardeal_error *error) {
  const h5in_item *row[H5IN_MOST_GUESSED] = {0}, *items = table->contents->items;
  bool has_any = false;
  for (int c = 0; c < table->width; c++) {
    for (const h5in_item *item = items + group->first; item < items + group->end && !row[c]; item++)
      if (item->can_pack && strcmp(inside(item, group), table->paths[c]) == 0) row[c] = item;
    has_any |= row[c] != NULL;
  }
  if (!has_any) return SHARDEAL_OK;
  shardeal_status status = import_buffer_append(&table->cells, (const void *)row,
                                                (size_t)table->width * sizeof(void *), error);
  for (int c = 0; !status && c < table->width; c++)
    table->is_common[c] = table->is_common[c] && row[c] && row[c]->shape.ragged_axis < 0 &&
                          row[c]->shape.ndim == cell(table, 0, c)->shape.ndim;
  table->height += !status;
  note_name(names, items[group->first].path, group->length);
  return status;
}

static bool matches_the_rows(const grid *table) {
  h5in_paths groups = {0};
  shardeal_error error;
  bool matches = !h5in_paths_match(&groups, table->contents->file, table->pattern, &error) &&
                 groups.count == table->height;
  h5in_paths_free(&groups);
  return matches;
}

/* All groups at the depth if that will do, or else those whose names start as the rows' do. */
static void choose_pattern(grid *table, const naming *names) {
  char *end = table->pattern;
  for (int d = 0; d < table->depth; d++) end = stpcpy(end, "/*");
  if (table->contents->is_cut_short || matches_the_rows(table)) return;
  end += snprintf(end - 1, LONGEST_PREFIX + 2, "%.*s[", (int)names->length, names->prefix) - 1;
  for (int c = 0; c < 128; c++)
    if (names->follows[c] && isalnum(c)) *end++ = (char)c;
  memcpy(end, "]*", 3);
  if (!matches_the_rows(table)) *table->pattern = '\0';
}

/* The group in the middle of the file is unlikely to be an odd one, such as one of metadata. */
static shardeal_status fill_grid(grid *table, shardeal_error *error) {
  const h5in_contents *contents = table->contents;
  const h5in_span *groups = contents->spans.data;
  size_t count = contents->spans.size / sizeof *groups;
  int64_t middle = contents->count / 2, arrays = 0;
  for (size_t g = 0; g < count; g++)
    if (groups[g].depth == table->depth && groups[g].first <= middle && middle < groups[g].end)
      choose_columns(table, &groups[g]);
  naming names = {0};
  shardeal_status status = SHARDEAL_OK;
  for (size_t g = 0; !status && g < count; g++)
    if (groups[g].depth == table->depth) status = add_row(table, &groups[g], &names, error);
  for (int64_t i = 0; i < contents->count; i++) arrays += contents->items[i].can_pack;
  for (int c = 0; c < table->width; c++) table->covered += table->is_common[c] ? table->height : 0;
  if (!status && table->height > 1 && 2 * table->covered > arrays) choose_pattern(table, &names);
  return status;
}

typedef struct axis {
  int column, number; /* no axis has the column -1 */
} axis;

static bool exists(const grid *table, axis one) {
  return one.column >= 0 && table->is_common[one.column] &&
         one.number < cell(table, 0, one.column)->shape.ndim;
}

static int64_t length_in(const grid *table, int64_t group, axis one) {
  return cell(table, group, one.column)->shape.length[one.number];
}

static bool varies(const grid *table, axis one) {
  for (int64_t g = 1; exists(table, one) && g < table->height; g++)
    if (length_in(table, g, one) != length_in(table, 0, one)) return true;
  return false;
}

static bool is_same(const grid *table, axis one, axis other) {
  if (!exists(table, one) || !exists(table, other)) return false;
  for (int64_t g = 0; g < table->height; g++)
    if (length_in(table, g, one) != length_in(table, g, other)) return false;
  return true;
}

/* Groups hold several samples if a second axis varies, as atoms do in a stack of conformers; but
 * not if the first is that of [2, edges]. */
static axis find_sample_axis(const grid *table) {
  for (int c = 0; c < table->width; c++) {
    axis first = {c, 0}, second = {c, 1};
    if (!varies(table, second) || is_same(table, first, second)) continue;
    if (cell(table, 0, c)->shape.ndim > 2 || varies(table, first)) return first;
  }
  return (axis){-1, 0};
}

static bool is_pairs(const grid *table, int column, int along) {
  const h5in_shape *shape = &cell(table, 0, column)->shape;
  return shardeal_type_is_integer(shape->type) && shape->ndim == 2 && shape->length[along] == 2 &&
         !varies(table, (axis){column, along});
}

static bool indexes(const grid *table, int column, axis nodes) {
  for (int64_t g = 0; g < table->height; g++) {
    h5in_summary summary = h5in_summarise(table->contents, cell(table, g, column));
    if (!summary.is_known || summary.lowest < 0 || summary.highest >= length_in(table, g, nodes))
      return false;
  }
  return true;
}

typedef struct sorting {
  const grid *table;
  h5in_guess *guess;
  axis samples, levels[SHARDEAL_MAX_LEVELS];
  int columns[H5IN_MOST_GUESSED]; /* by field */
} sorting;

static void add_field(sorting *sorted, int column) {
  const grid *table = sorted->table;
  h5in_guess *guess = sorted->guess;
  h5in_guessed_field field = {.path = table->paths[column],
                              .has_sample_axis = is_same(table, (axis){column, 0}, sorted->samples),
                              .level = SHARDEAL_PER_SAMPLE};
  field.is_transposed =
      !field.has_sample_axis && is_pairs(table, column, 0) && varies(table, (axis){column, 1});
  axis rows = {column, field.has_sample_axis || field.is_transposed};
  for (int later = rows.number + 1; later < H5IN_MAX_AXES; later++)
    if (varies(table, (axis){column, later})) return;
  if (varies(table, rows)) {
    for (field.level = 0; field.level < guess->level_count; field.level++)
      if (is_same(table, rows, sorted->levels[field.level])) break;
    if (field.level == SHARDEAL_MAX_LEVELS) return;
    if (field.level == guess->level_count) sorted->levels[guess->level_count++] = rows;
  }
  sorted->columns[guess->field_count] = column;
  guess->fields[guess->field_count++] = field;
}

/* The level with the most fields is that of nodes, unless it has pairs of integers: edges. */
static void name_levels(const sorting *sorted) {
  h5in_guess *guess = sorted->guess;
  int fields[SHARDEAL_MAX_LEVELS] = {0}, pairs = -1, nodes = -1;
  for (int f = 0; f < guess->field_count; f++) {
    if (guess->fields[f].level < 0) continue;
    fields[guess->fields[f].level]++;
    if (pairs < 0 && guess->level_count > 1 &&
        is_pairs(sorted->table, sorted->columns[f], !guess->fields[f].is_transposed))
      pairs = f;
  }
  int edges = pairs < 0 ? -1 : guess->fields[pairs].level;
  for (int l = 0; l < guess->level_count; l++)
    if (l != edges && (nodes < 0 || fields[l] > fields[nodes])) nodes = l;
  if (nodes < 0) return;
  guess->levels[nodes].name = "node";
  if (edges < 0 || !indexes(sorted->table, sorted->columns[pairs], sorted->levels[nodes])) return;
  guess->levels[edges].name = "edge";
  guess->fields[pairs].indexes_nodes = true;
}

shardeal_status h5in_guess_groups(const h5in_contents *contents, h5in_guess *guess,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t best = 0; /* the depth that accounts for the most arrays wins, and then the deepest */
  for (int depth = DEEPEST_GRID; !status && depth > 0; depth--) {
    grid table = {.contents = contents, .depth = depth};
    status = fill_grid(&table, error);
    if (*table.pattern && table.covered > best) {
      best = table.covered;
      memset(guess, 0, sizeof *guess);
      sorting sorted = {.table = &table, .guess = guess, .samples = find_sample_axis(&table)};
      for (int c = 0; c < table.width; c++)
        if (table.is_common[c]) add_field(&sorted, c);
      name_levels(&sorted);
      if (guess->field_count) memcpy(guess->groups, table.pattern, sizeof guess->groups);
    }
    import_buffer_free(&table.cells);
  }
  return status;
}
