#include "import/hdf5/mapping.h"

#include <stdlib.h>
#include <string.h>

#define SAMPLE_AXIS "sample"

typedef struct parser {
  h5in_mapping *mapping;
  shardeal_schema *schema;
  bool is_used[SHARDEAL_MAX_LEVELS]; /* by a field, or by its indices */
  shardeal_error *error;
} parser;

static shardeal_status refuse(const parser *self, const char *cause) {
  return shardeal_fail(self->error, SHARDEAL_ERROR_ARGUMENT, "%s", cause);
}

static shardeal_status add_level(const parser *self, const char *name, int *level) {
  shardeal_status status = shardeal_schema_add_level(self->schema, name, self->error);
  if (status) return status;
  *level = shardeal_schema_find_level(self->schema, name);
  self->mapping->levels[*level].name = name;
  self->mapping->level_count = shardeal_schema_level_count(self->schema);
  return SHARDEAL_OK;
}

static shardeal_status parse_field(parser *self, const char *name, char *path) {
  if (!*name || !path || !*path || *path == ':')
    return refuse(self, "write NAME=PATH or NAME=PATH:AXES");
  h5in_field *field = &self->mapping->fields[self->mapping->field_count++];
  *field = (h5in_field){name, path, .level = SHARDEAL_PER_SAMPLE};
  char *axes = strrchr(path, ':');
  if (!axes || strchr(axes, '/')) return SHARDEAL_OK;
  for (*axes++ = '\0'; strncmp(axes, "_,", 2) == 0 && axes[2]; axes += 2) field->first_axis++;
  size_t length = strcspn(axes, ",");
  field->has_sample_axis = length == strlen(SAMPLE_AXIS) && strncmp(axes, SAMPLE_AXIS, length) == 0;
  if (field->has_sample_axis) axes += length + (axes[length] == ',');
  if (!*axes) return SHARDEAL_OK;
  if (strchr(axes, ',') || strcmp(axes, SAMPLE_AXIS) == 0 ||
      (field->has_sample_axis && field->first_axis))
    return refuse(self,
                  "the axes are 'sample', 'LEVEL' or 'sample,LEVEL', and each '_,' before one "
                  "of the first two skips an axis; all others must have one length throughout");
  shardeal_status status = add_level(self, axes, &field->level);
  if (!status) self->is_used[field->level] = true;
  return status;
}

static shardeal_status parse_cut(const parser *self, h5in_cut cut, const char *name,
                                 const char *path) {
  if (!*name || !path || !*path) return refuse(self, "write LEVEL=PATH");
  int number;
  shardeal_status status = add_level(self, name, &number);
  if (status) return status;
  h5in_level *level = &self->mapping->levels[number];
  if (level->cuts[cut]) return refuse(self, "the level has one already");
  level->cuts[cut] = path;
  if (!level->cuts[H5IN_MASK] || !h5in_level_is_counted(level)) return SHARDEAL_OK;
  return refuse(self, "a level has a mask, or offsets and counts, but not both");
}

static shardeal_status parse_indexes(parser *self, const char *name, char *levels) {
  if (!levels) return refuse(self, "write FIELD=LEVEL");
  for (char *rest = levels; rest;) {
    const char *one = strsep(&rest, ",");
    int level = shardeal_schema_find_level(self->schema, one);
    if (level < 0)
      return shardeal_fail(self->error, SHARDEAL_ERROR_ARGUMENT,
                           "no --field has the level '%s' among its axes", one);
    self->is_used[level] = true;
    if (rest) rest[-1] = ',';
  }
  h5in_field *field = self->mapping->fields, *end = field + self->mapping->field_count;
  while (field < end && strcmp(field->name, name) != 0) field++;
  if (field == end) return refuse(self, "no --field has that name");
  if (field->indexes) return refuse(self, "the field is declared twice");
  field->indexes = levels;
  return SHARDEAL_OK;
}

shardeal_status h5in_mapping_parse(import_settings given, h5in_mapping *mapping,
                                   shardeal_schema *schema, shardeal_error *error) {
  enum { FIELDS = -1, INDEXES = H5IN_CUTS }; /* the options before and after the cuts */
  parser self = {mapping, schema, .error = error};
  shardeal_status status = SHARDEAL_OK;
  size_t bytes = 0;
  for (int i = 0; i < given.count; i++) bytes += strlen(given.items[i].value) + 1;
  mapping->fields = import_allocate(given.count, sizeof *mapping->fields, &status, error);
  char *room = mapping->text = import_allocate(1, bytes, &status, error);
  for (int kind = FIELDS; room && kind <= INDEXES; kind++) {
    const char *option = kind == FIELDS    ? "field"
                         : kind == INDEXES ? "indexes"
                                           : h5in_cut_option((h5in_cut)kind),
               *text;
    for (int use = 0; (text = import_value_at(given, option, use)); use++) {
      char *value = room;
      room = stpcpy(room, text) + 1;
      const char *name = strsep(&value, "=");
      status = kind == FIELDS    ? parse_field(&self, name, value)
               : kind == INDEXES ? parse_indexes(&self, name, value)
                                 : parse_cut(&self, (h5in_cut)kind, name, value);
      if (status) return shardeal_fail(error, status, "--%s %s: %s", option, text, error->message);
    }
  }
  for (int l = 0; l < mapping->level_count; l++)
    if (!self.is_used[l])
      return shardeal_fail(
          error, SHARDEAL_ERROR_ARGUMENT,
          "no --field has the level '%s' among its axes, so there is nothing to cut",
          mapping->levels[l].name);
  return status;
}

void h5in_mapping_free(h5in_mapping *mapping) {
  free(mapping->fields);
  free(mapping->text);
}
