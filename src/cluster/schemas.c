/* Sending a schema to other processes. */
#include "cluster/team.h"

#include "base/categories.h"

#include <string.h>

/* The schema's own struct, its fields, and then the names of each one's categories. */
char *shd_schema_flatten(const shardeal_schema *schema, int64_t *bytes, shardeal_status *status,
                         shardeal_error *error) {
  size_t fields = (size_t)schema->field_count * sizeof *schema->fields;
  *bytes = (int64_t)(sizeof *schema + fields);
  for (int f = 0; f < schema->field_count; f++) *bytes += shd_categories_bytes(&schema->fields[f]);
  char *flat = shd_allocate(*bytes, 1, status, error);
  if (!flat) return NULL;
  char *next = mempcpy(flat, schema, sizeof *schema);
  if (fields) next = mempcpy(next, schema->fields, fields);
  for (int f = 0; f < schema->field_count; f++)
    if (schema->fields[f].categories)
      next = mempcpy(next, *schema->fields[f].categories,
                     (size_t)shd_categories_bytes(&schema->fields[f]));
  return flat;
}

static shardeal_status take_categories(shardeal_field *field, int64_t count, const char **text,
                                       shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const char **names = shd_allocate(count, sizeof *names, &status, error);
  for (int64_t c = 0; names && c < count; *text += strlen(*text) + 1) names[c++] = *text;
  if (names) status = shd_categories_set(field, names, count, error);
  free((void *)names);
  return status;
}

shardeal_status shd_schema_rebuild(void *flat, shardeal_schema **copy, shardeal_error *error) {
  shardeal_schema *head = flat;
  head->fields = (void *)(head + 1);
  for (int f = 0; f < head->field_count; f++) head->fields[f].categories = NULL;
  shardeal_status status = shardeal_schema_copy(head, copy, error);
  const char *text = (const char *)(head->fields + head->field_count);
  for (int f = 0; !status && f < head->field_count; f++)
    if (head->fields[f].category_count)
      status = take_categories(&(*copy)->fields[f], head->fields[f].category_count, &text, error);
  return status;
}

shardeal_status shd_broadcast_schema(shd_team *team, shardeal_status status, const char *what,
                                     const shardeal_schema *schema, int root,
                                     shardeal_schema **copy, shardeal_error *error) {
  int64_t bytes = 0;
  char *flat = NULL;
  if (!status && team->rank == root) flat = shd_schema_flatten(schema, &bytes, &status, error);
  status = shd_broadcast(team, status, what, &bytes, sizeof bytes, root, error);
  if (!flat) flat = shd_allocate(bytes, 1, &status, error);
  status = shd_broadcast(team, status, what, flat, bytes, root, error);
  if (!status && flat) status = shd_schema_rebuild(flat, copy, error);
  free(flat);
  return shd_agree(team, status, what, error);
}
