/* Flags: the fields that say which samples have another field. Only this file reads their names. */
#include "base/schema.h"

#include <stdio.h>
#include <string.h>

#define PREFIX "has_"

shd_name shd_flag_name(const char *field) {
  shd_name name;
  snprintf(name.text, sizeof name.text, PREFIX "%.*s", SHARDEAL_MAX_NAME, field + (*field == '/'));
  return name;
}

shd_name shd_free_name(const shardeal_schema *schema, const char *name) {
  shd_name free;
  snprintf(free.text, sizeof free.text, "%s", name);
  for (int number = 2; shd_field_named(schema, free.text); number++)
    snprintf(free.text, sizeof free.text, "%.*s_%d", SHARDEAL_MAX_NAME, name, number);
  return free;
}

bool shd_can_be_flag(const shardeal_field *field) {
  return field->level == SHARDEAL_PER_SAMPLE && shd_field_row_bytes(field) == 1 &&
         !field->index_count;
}

bool shd_is_flag(const shardeal_schema *schema, int field) {
  for (int f = 0; shd_can_be_flag(&schema->fields[field]) && f < schema->field_count; f++)
    if (schema->fields[f].presence == field) return true;
  return false;
}

/* What follows has_NAME in a flag's name, or NULL. The flag of a/b is has_a/b or a/has_b. */
static const char *after_flag_name(const char *flag, const char *field) {
  const char *slash = strrchr(field, '/');
  size_t folder = slash && strncmp(flag, PREFIX, strlen(PREFIX)) ? (size_t)(slash - field) + 1 : 0;
  if (strncmp(flag, field, folder) || strncmp(flag + folder, PREFIX, strlen(PREFIX))) return NULL;
  const char *rest = flag + folder + strlen(PREFIX);
  size_t length = strlen(field + folder);
  return strncmp(rest, field + folder, length) ? NULL : rest + length;
}

/* `pack` calls a flag has_NAME_2 where the input has a has_NAME of its own. */
static bool names_flag_of(const shardeal_schema *schema, const shardeal_field *flag,
                          const shardeal_field *field) {
  const char *rest = shd_can_be_flag(flag) ? after_flag_name(flag->name, field->name) : NULL;
  if (!rest || !*rest) return rest;
  return strcmp(rest, "_2") == 0 && shd_field_named(schema, shd_flag_name(field->name).text) &&
         !shd_field_named(schema, flag->name + strlen(PREFIX));
}

int shd_flag_by_name(const shardeal_schema *schema, int field) {
  int found = -1;
  for (int f = 0; f < schema->field_count; f++)
    if (names_flag_of(schema, &schema->fields[f], &schema->fields[field]) &&
        (found < 0 || strlen(schema->fields[f].name) > strlen(schema->fields[found].name)))
      found = f;
  return found;
}

void shd_link_by_name(shardeal_schema *schema, int field) {
  shardeal_field *named = &schema->fields[field];
  if (named->presence < 0) named->presence = shd_flag_by_name(schema, field);
  for (int f = 0; shd_can_be_flag(named) && f < schema->field_count; f++)
    if (names_flag_of(schema, named, &schema->fields[f]))
      schema->fields[f].presence = shd_flag_by_name(schema, f);
}

shardeal_status shardeal_schema_set_presence(shardeal_schema *schema, const char *field,
                                             const char *flag, shardeal_error *error) {
  int number, presence = -1;
  shardeal_status status = shd_schema_need_field(schema, field, &number, error);
  if (!status && flag) status = shd_schema_need_field(schema, flag, &presence, error);
  if (status) return status;
  if (flag && (presence == number || !shd_can_be_flag(&schema->fields[presence])))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "'%s' can't be the flag of '%s': a flag is another field, with one bool "
                         "per sample",
                         flag, field);
  schema->fields[number].presence = presence;
  return SHARDEAL_OK;
}
