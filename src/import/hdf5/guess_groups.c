/* Axes whose lengths agree in every group are taken for the same axis. */
#include "import/hdf5/guess.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST 4

/* The arrays that every group at some depth has: a row for each group, and a column for each path.
 */
typedef struct grid {
  const h5in_contents *contents;
  int depth, width;
  int64_t height;
  const char *paths[H5IN_MOST_GUESSED];
  bool is_common[H5IN_MOST_GUESSED];
  import_buffer cells; /* const h5in_item * */
} grid;

typedef struct axis {
  int column, number; /* no axis has the column -1 */
} axis;

static const h5in_item *cell(const grid *table, int64_t group, int column) {
  return ((const h5in_item **)table->cells.data)[group * table->width + column];
}

/* The part of a path inside its group at that depth, or NULL. */
static const char *inside(const h5in_item *item, int depth) {
  const char *rest = item->path, *at = item->is_attribute ? strrchr(rest, '@') : NULL;
  for (; depth > 0; depth--) {
    rest += strcspn(rest, "/");
    if (at && rest > at) return depth == 1 && at > item->path ? at : NULL;
    if (!*rest++) return NULL;
  }
  return rest;
}

static size_t group_length(const h5in_item *item, int depth) {
  const char *rest = inside(item, depth);
  return (size_t)(rest - item->path) - (rest[-1] == '/');
}

static shardeal_status add_group(grid *table, int64_t first, int64_t end, shardeal_error *error) {
  const h5in_item *items = table->contents->items;
  for (int64_t i = first; table->height == 0 && i < end && table->width < H5IN_MOST_GUESSED; i++) {
    table->is_common[table->width] = true;
    if (items[i].can_pack) table->paths[table->width++] = inside(&items[i], table->depth);
  }
  shardeal_status status = SHARDEAL_OK;
  const h5in_item **row =
      import_buffer_extend(&table->cells, table->width, sizeof(void *), &status, error);
  for (int c = 0; !status && c < table->width; c++) {
    for (int64_t i = first; table->is_common[c] && i < end && !row[c]; i++)
      if (items[i].can_pack && strcmp(inside(&items[i], table->depth), table->paths[c]) == 0)
        row[c] = &items[i];
    table->is_common[c] = row[c] && row[c]->shape.ndim == cell(table, 0, c)->shape.ndim &&
                          row[c]->shape.ragged_axis < 0;
  }
  table->height++;
  return status;
}

/* Fills the grid, and tells whether it accounts for most of the file's arrays. */
static shardeal_status fill(grid *table, bool *fits, shardeal_error *error) {
  const h5in_contents *contents = table->contents;
  shardeal_status status = SHARDEAL_OK;
  int64_t arrays = 0, covered = 0;
  for (int64_t first = 0, end; !status && first < contents->count; first = end) {
    const h5in_item *item = &contents->items[first];
    end = first + 1;
    if (!inside(item, table->depth)) continue;
    size_t length = group_length(item, table->depth);
    while (end < contents->count && inside(&contents->items[end], table->depth) &&
           group_length(&contents->items[end], table->depth) == length &&
           strncmp(item->path, contents->items[end].path, length) == 0)
      end++;
    if (end < contents->count || !contents->is_cut_short)
      status = add_group(table, first, end, error);
  }
  for (int64_t i = 0; i < contents->count; i++) arrays += contents->items[i].can_pack;
  for (int c = 0; c < table->width; c++) covered += table->is_common[c] ? table->height : 0;
  /* A compound's members have paths like those in a group. */
  char group[2048] = "/";
  if (!status && covered > 0)
    strncat(group, cell(table, 0, 0)->path,
            group_length(cell(table, 0, 0), table->depth) % (sizeof group - 1));
  *fits = !status && table->height > 1 && 2 * covered > arrays &&
          h5in_kind(contents->file, group) == H5I_GROUP;
  return status;
}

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
  for (int depth = DEEPEST; !status && depth > 0 && guess->field_count == 0; depth--) {
    grid table = {.contents = contents, .depth = depth};
    bool fits;
    status = fill(&table, &fits, error);
    if (fits) {
      sorting sorted = {.table = &table, .guess = guess, .samples = find_sample_axis(&table)};
      for (int c = 0; c < table.width; c++)
        if (table.is_common[c]) add_field(&sorted, c);
      name_levels(&sorted);
      guess->depth = guess->field_count ? depth : 0;
    }
    import_buffer_free(&table.cells);
  }
  return status;
}
