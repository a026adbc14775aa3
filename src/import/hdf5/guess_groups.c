/* Axes whose lengths agree in every group are taken for the same axis. */
#include "import/hdf5/grid.h"

#include <string.h>

typedef struct axis {
  int column, number; /* no axis has the column -1 */
} axis;

static bool exists(const h5in_grid *table, axis one) {
  return one.column >= 0 && table->is_common[one.column] &&
         one.number < h5in_cell(table, 0, one.column)->shape.ndim;
}

static int64_t length_in(const h5in_grid *table, int64_t group, axis one) {
  return h5in_cell(table, group, one.column)->shape.length[one.number];
}

static bool varies(const h5in_grid *table, axis one) {
  for (int64_t g = 1; exists(table, one) && g < table->height; g++)
    if (length_in(table, g, one) != length_in(table, 0, one)) return true;
  return false;
}

static bool is_same(const h5in_grid *table, axis one, axis other) {
  if (!exists(table, one) || !exists(table, other)) return false;
  for (int64_t g = 0; g < table->height; g++)
    if (length_in(table, g, one) != length_in(table, g, other)) return false;
  return true;
}

/* Groups hold several samples if a second axis varies, as atoms do in a stack of conformers; but
 * not if the first is that of [2, edges]. */
static axis find_sample_axis(const h5in_grid *table) {
  for (int c = 0; c < table->width; c++) {
    axis first = {c, 0}, second = {c, 1};
    if (!varies(table, second) || is_same(table, first, second)) continue;
    if (h5in_cell(table, 0, c)->shape.ndim > 2 || varies(table, first)) return first;
  }
  return (axis){-1, 0};
}

static bool is_pairs(const h5in_grid *table, int column, int along) {
  const h5in_shape *shape = &h5in_cell(table, 0, column)->shape;
  return shardeal_type_is_integer(shape->type) && shape->ndim == 2 && shape->length[along] == 2 &&
         !varies(table, (axis){column, along});
}

static bool indexes(const h5in_grid *table, int column, axis nodes) {
  for (int64_t g = 0; g < table->height; g++) {
    h5in_summary summary = h5in_summarise(table->contents, h5in_cell(table, g, column));
    if (!summary.is_known || summary.lowest < 0 || summary.highest >= length_in(table, g, nodes))
      return false;
  }
  return true;
}

typedef struct sorting {
  const h5in_grid *table;
  h5in_guess *guess;
  axis samples, levels[SHARDEAL_MAX_LEVELS];
  int columns[H5IN_MOST_GUESSED]; /* by field */
} sorting;

static void add_field(sorting *sorted, int column) {
  const h5in_grid *table = sorted->table;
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
  for (int depth = H5IN_DEEPEST_GRID; !status && depth > 0; depth--) {
    h5in_grid table = {.contents = contents, .depth = depth};
    status = h5in_grid_fill(&table, error);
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
