#include "import/hdf5/mapping.h"

#include "import/importer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_AXIS "sample"

static char *copy_text(const char *text, size_t length, shardeal_status *status,
                       shardeal_error *error) {
  char *copy = import_allocate((int64_t)length + 1, 1, status, error);
  return copy ? memcpy(copy, text, length) : NULL;
}

static bool is_word(const char *text, size_t length, const char *word) {
  return strlen(word) == length && strncmp(text, word, length) == 0;
}

static int find_level(const h5in_mapping *mapping, const char *name, size_t length) {
  for (int l = 0; l < mapping->level_count; l++)
    if (is_word(name, length, mapping->levels[l].name)) return l;
  return -1;
}

static shardeal_status add_level(h5in_mapping *mapping, const char *name, size_t length, int *level,
                                 shardeal_error *error) {
  *level = find_level(mapping, name, length);
  if (*level >= 0) return SHARDEAL_OK;
  if (mapping->level_count == SHARDEAL_MAX_LEVELS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "it is past the limit of %d levels",
                         SHARDEAL_MAX_LEVELS);
  shardeal_status status = SHARDEAL_OK;
  mapping->levels[mapping->level_count].name = copy_text(name, length, &status, error);
  if (!status) *level = mapping->level_count++;
  return status;
}

static shardeal_status parse_axes(h5in_mapping *mapping, h5in_field *field, const char *axes,
                                  shardeal_error *error) {
  for (; strncmp(axes, "_,", 2) == 0 && axes[2]; axes += 2) field->first_axis++;
  size_t length = strcspn(axes, ",");
  field->has_sample_axis = is_word(axes, length, SAMPLE_AXIS);
  if (field->has_sample_axis) axes += length + (axes[length] == ',');
  if (!*axes) return SHARDEAL_OK;
  if (strchr(axes, ',') || strcmp(axes, SAMPLE_AXIS) == 0 ||
      (field->has_sample_axis && field->first_axis))
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "the axes are 'sample', 'LEVEL' or 'sample,LEVEL', and each '_,' before one "
        "of the first two skips an axis; all others must have one length throughout");
  return add_level(mapping, axes, strlen(axes), &field->level, error);
}

static shardeal_status parse_field(h5in_mapping *mapping, const char *text, shardeal_error *error) {
  const char *equals = strchr(text, '=');
  if (!equals || equals == text || !equals[1] || equals[1] == ':')
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "write NAME=PATH or NAME=PATH:AXES");
  const char *path = equals + 1, *colon = strrchr(path, ':');
  if (!colon || strchr(colon, '/')) colon = path + strlen(path);
  shardeal_status status = SHARDEAL_OK;
  h5in_field *field = &mapping->fields[mapping->field_count++];
  field->level = SHARDEAL_PER_SAMPLE;
  field->name = copy_text(text, (size_t)(equals - text), &status, error);
  field->path = copy_text(path, (size_t)(colon - path), &status, error);
  return status || !*colon ? status : parse_axes(mapping, field, colon + 1, error);
}

static shardeal_status parse_cut(h5in_mapping *mapping, h5in_cut cut, const char *text,
                                 shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  const char *equals = strchr(text, '=');
  if (!equals || equals == text || !equals[1]) return shardeal_fail(error, bad, "write LEVEL=PATH");
  int number;
  shardeal_status status = add_level(mapping, text, (size_t)(equals - text), &number, error);
  if (status) return status;
  h5in_level *level = &mapping->levels[number];
  if (level->cuts[cut]) return shardeal_fail(error, bad, "the level has one already");
  level->cuts[cut] = copy_text(equals + 1, strlen(equals + 1), &status, error);
  if (level->cuts[H5IN_MASK] && h5in_level_is_counted(level))
    return shardeal_fail(error, bad, "a level has a mask, or offsets and counts, but not both");
  return status;
}

static shardeal_status parse_indexes(h5in_mapping *mapping, const char *text, bool *is_used,
                                     shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  const char *equals = strchr(text, '=');
  if (!equals) return shardeal_fail(error, bad, "write FIELD=LEVEL");
  for (const char *name = equals; *name; name += strcspn(name, ",")) {
    name++;
    int level = find_level(mapping, name, strcspn(name, ","));
    if (level < 0)
      return shardeal_fail(error, bad, "no --field has the level '%.*s' among its axes",
                           (int)strcspn(name, ","), name);
    is_used[level] = true;
  }
  for (h5in_field *field = mapping->fields; field < mapping->fields + mapping->field_count;
       field++) {
    if (!is_word(text, (size_t)(equals - text), field->name)) continue;
    if (field->indexes) return shardeal_fail(error, bad, "the field is declared twice");
    shardeal_status status = SHARDEAL_OK;
    field->indexes = copy_text(equals + 1, strlen(equals + 1), &status, error);
    return status;
  }
  return shardeal_fail(error, bad, "no --field has that name");
}

static shardeal_status in_option(shardeal_status status, const char *option, const char *text,
                                 shardeal_error *error) {
  return status ? shardeal_fail(error, status, "--%s %s: %s", option, text, error->message)
                : SHARDEAL_OK;
}

shardeal_status h5in_mapping_parse(const import_request *request, h5in_mapping *mapping,
                                   shardeal_error *error) {
  const import_settings given = request->settings;
  const char *text;
  bool is_used[SHARDEAL_MAX_LEVELS] = {0};
  shardeal_status status = SHARDEAL_OK;
  mapping->fields = import_allocate(given.count, sizeof *mapping->fields, &status, error);
  for (int i = 0; !status && (text = import_value_at(given, "field", i)); i++)
    status = in_option(parse_field(mapping, text, error), "field", text, error);
  for (int l = 0; l < mapping->level_count; l++) is_used[l] = true;
  for (h5in_cut cut = 0; cut < H5IN_CUTS; cut++)
    for (int i = 0; !status && (text = import_value_at(given, h5in_cut_option(cut), i)); i++)
      status = in_option(parse_cut(mapping, cut, text, error), h5in_cut_option(cut), text, error);
  for (int i = 0; !status && (text = import_value_at(given, "indexes", i)); i++)
    status = in_option(parse_indexes(mapping, text, is_used, error), "indexes", text, error);
  for (int l = 0; !status && l < mapping->level_count; l++)
    if (!is_used[l])
      status =
          shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                        "no --field has the level '%s' among its axes, so there is nothing to cut",
                        mapping->levels[l].name);
  return status;
}

void h5in_mapping_free(h5in_mapping *mapping) {
  for (int f = 0; f < mapping->field_count; f++) {
    free(mapping->fields[f].name);
    free(mapping->fields[f].path);
    free(mapping->fields[f].indexes);
  }
  free(mapping->fields);
  for (int l = 0; l < mapping->level_count; l++) {
    free(mapping->levels[l].name);
    for (int cut = 0; cut < H5IN_CUTS; cut++) free(mapping->levels[l].cuts[cut]);
  }
}
