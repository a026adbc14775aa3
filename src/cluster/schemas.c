/* Sending a schema to all ranks. */
#include "cluster/team.h"

#include "base/categories.h"

#include <string.h>

/* The fields, and then the names of each one's categories. */
static char *flatten(const shardeal_schema *schema, int64_t *bytes, shardeal_status *status,
                     shardeal_error *error) {
  size_t fields = (size_t)schema->field_count * sizeof *schema->fields;
  *bytes = (int64_t)fields;
  for (int f = 0; f < schema->field_count; f++) *bytes += shd_categories_bytes(&schema->fields[f]);
  char *flat = shd_allocate(*bytes, 1, status, error);
  if (!flat || !fields) return flat;
  char *next = mempcpy(flat, schema->fields, fields);
  for (const shardeal_field *field = schema->fields; field < schema->fields + schema->field_count;
       field++)
    if (field->categories)
      next = mempcpy(next, *field->categories, (size_t)shd_categories_bytes(field));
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

static shardeal_status rebuild(shardeal_schema *head, void *flat, shardeal_schema **copy,
                               shardeal_error *error) {
  head->fields = flat;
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
  struct {
    shardeal_schema head;
    int64_t bytes;
  } *outline = shd_allocate(1, sizeof *outline, &status, error);
  char *flat = NULL;
  if (outline && team->rank == root) {
    outline->head = *schema;
    flat = flatten(schema, &outline->bytes, &status, error);
  }
  status = shd_broadcast(team, status, what, outline, sizeof *outline, root, error);
  int64_t bytes = outline && !status ? outline->bytes : 0;
  if (!flat) flat = shd_allocate(bytes, 1, &status, error);
  status = shd_broadcast(team, status, what, flat, bytes, root, error);
  if (!status && outline && flat) status = rebuild(&outline->head, flat, copy, error);
  free(flat);
  free(outline);
  return shd_agree(team, status, what, error);
}
