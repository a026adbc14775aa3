#include "import/hdf5/grid.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_PREFIX 64

/* The items of one group. */
typedef struct span {
  const h5in_item *first, *end;
  size_t length; /* of the group's path */
} span;

/* What the names of the groups start with, and the characters that follow. */
typedef struct naming {
  const char *prefix;
  size_t length;
  bool follows[256];
} naming;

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

/* 0 for an item above the groups. */
static size_t group_length(const h5in_item *item, int depth) {
  const char *rest = inside(item, depth);
  return rest ? (size_t)(rest - item->path) - (rest[-1] == '/') : 0;
}

static span span_from(const h5in_grid *table, const h5in_item *first) {
  const h5in_item *last = table->contents->items + table->contents->count;
  span group = {first, first + 1, group_length(first, table->depth)};
  while (group.end < last && group_length(group.end, table->depth) == group.length &&
         strncmp(first->path, group.end->path, group.length) == 0)
    group.end++;
  return group;
}

/* The group in the middle of the file is unlikely to be an odd one, such as one of metadata. */
static void choose_columns(h5in_grid *table) {
  const h5in_item *items = table->contents->items, *middle = items + table->contents->count / 2;
  span model = span_from(table, items);
  while (model.end <= middle) model = span_from(table, model.end);
  char path[SHARDEAL_MESSAGE_SIZE];
  snprintf(path, sizeof path, "%.*s", (int)model.length, model.first->path);
  if (h5in_kind(table->contents->file, path) != H5I_GROUP) return; /* a compound, or nothing */
  for (const h5in_item *item = model.first; item < model.end && table->width < H5IN_MOST_GUESSED;
       item++) {
    table->is_common[table->width] = true;
    if (item->can_pack) table->paths[table->width++] = inside(item, table->depth);
  }
}

static void note_name(naming *names, span group) {
  const char *end = group.first->path + group.length, *name = end;
  while (name > group.first->path && name[-1] != '/') name--;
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
static shardeal_status add_row(h5in_grid *table, span group, naming *names, shardeal_error *error) {
  const h5in_item *row[H5IN_MOST_GUESSED] = {0};
  bool has_any = false;
  for (int c = 0; c < table->width; c++) {
    for (const h5in_item *item = group.first; item < group.end && !row[c]; item++)
      if (item->can_pack && strcmp(inside(item, table->depth), table->paths[c]) == 0) row[c] = item;
    has_any |= row[c] != NULL;
  }
  if (!has_any) return SHARDEAL_OK;
  shardeal_status status = import_buffer_append(&table->cells, (const void *)row,
                                                (size_t)table->width * sizeof(void *), error);
  for (int c = 0; !status && c < table->width; c++)
    table->is_common[c] = table->is_common[c] && row[c] && row[c]->shape.ragged_axis < 0 &&
                          row[c]->shape.ndim == h5in_cell(table, 0, c)->shape.ndim;
  table->height += !status;
  note_name(names, group);
  return status;
}

static bool matches_the_rows(const h5in_grid *table) {
  h5in_paths groups = {0};
  shardeal_error error;
  bool matches = !h5in_paths_match(&groups, table->contents->file, table->pattern, &error) &&
                 groups.count == table->height;
  h5in_paths_free(&groups);
  return matches;
}

/* All groups at the depth if that will do, or else those whose names start as the rows' do. */
static void choose_pattern(h5in_grid *table, const naming *names) {
  char *end = table->pattern;
  for (int d = 0; d < table->depth; d++) end = stpcpy(end, "/*");
  if (table->contents->is_cut_short || matches_the_rows(table)) return;
  end += snprintf(end - 1, LONGEST_PREFIX + 2, "%.*s[", (int)names->length, names->prefix) - 1;
  for (int c = 0; c < 128; c++)
    if (names->follows[c] && isalnum(c)) *end++ = (char)c;
  memcpy(end, "]*", 3);
  if (!matches_the_rows(table)) *table->pattern = '\0';
}

shardeal_status h5in_grid_fill(h5in_grid *table, shardeal_error *error) {
  const h5in_contents *contents = table->contents;
  if (contents->count == 0) return SHARDEAL_OK;
  const h5in_item *last = contents->items + contents->count;
  choose_columns(table);
  naming names = {0};
  shardeal_status status = SHARDEAL_OK;
  for (span group = {.end = contents->items}; !status && group.end < last;) {
    group = span_from(table, group.end);
    bool is_whole = group.end < last || !contents->is_cut_short;
    if (group.length > 0 && is_whole) status = add_row(table, group, &names, error);
  }
  int64_t arrays = 0;
  for (int64_t i = 0; i < contents->count; i++) arrays += contents->items[i].can_pack;
  for (int c = 0; c < table->width; c++) table->covered += table->is_common[c] ? table->height : 0;
  if (!status && table->height > 1 && 2 * table->covered > arrays) choose_pattern(table, &names);
  return status;
}
