/* Schemas that are made from some of the fields of another. */
#include "base/roles.h"
#include "base/units.h"

#include <string.h>

void shd_schema_link(shardeal_schema *schema, const shardeal_schema *from) {
  for (int f = 0; f < from->field_count; f++) {
    const shardeal_field *field = &from->fields[f];
    int own = field->presence < 0 ? -1 : shardeal_schema_find_field(schema, field->name);
    if (own >= 0)
      schema->fields[own].presence =
          shardeal_schema_find_field(schema, from->fields[field->presence].name);
  }
}

shardeal_status shd_schema_choose(const shardeal_schema *from, const char *const *names, int count,
                                  shardeal_schema **chosen, shardeal_error *error) {
  shardeal_status status = shd_schema_begin(from, false, chosen, error);
  for (int i = 0, field; !status && i < count; i++) {
    status = shd_schema_need_field(from, names[i], &field, error);
    if (!status) status = shd_schema_adopt(*chosen, from, field, NULL, error);
  }
  if (!status) shd_schema_link(*chosen, from);
  return shd_schema_end(chosen, status);
}

shardeal_status shd_schema_choose_all(const shardeal_schema *catalog, shardeal_schema **chosen,
                                      shardeal_error *error) {
  shardeal_status status = shd_schema_begin(catalog, true, chosen, error);
  for (int f = 0; !status && f < catalog->field_count; f++)
    if (!catalog->standings[f].is_aside)
      status = shd_schema_adopt(*chosen, catalog, f, NULL, error);
  if (!status) shd_schema_link(*chosen, catalog);
  return shd_schema_end(chosen, status);
}

/* A selection in the making. */
typedef struct selection {
  const shardeal_schema *from;
  shardeal_schema *schema;
  int *origins;
} selection;

static bool is_renamed(const selection *self, int field) {
  return strcmp(self->schema->fields[field].name, self->from->fields[self->origins[field]].name);
}

/* A field that the user has renamed to has_NAME becomes the flag. Else the old flag comes along. */
static shardeal_status bring_flag(selection *self, int field, shardeal_error *error) {
  shardeal_schema *schema = self->schema;
  int old = self->from->fields[self->origins[field]].presence;
  shd_name name = shd_flag_name(schema->fields[field].name);
  int flag = shardeal_schema_find_field(schema, name.text);
  if (flag >= 0 && is_renamed(self, flag) && shd_can_be_flag(&schema->fields[flag])) {
    schema->fields[field].presence = flag;
    return SHARDEAL_OK;
  }
  if (old < 0) return SHARDEAL_OK;
  const char *wanted = is_renamed(self, field) ? name.text : self->from->fields[old].name;
  flag = shardeal_schema_find_field(schema, wanted);
  if (flag < 0 || self->origins[flag] != old) {
    flag = schema->field_count;
    shardeal_status status =
        shd_schema_adopt(schema, self->from, old, shd_free_name(schema, wanted).text, error);
    if (status) return status;
    self->origins[flag] = old;
  }
  schema->fields[field].presence = flag;
  return SHARDEAL_OK;
}

/* Of a field that is chosen twice, one copy fills the role. */
static void settle_roles(selection *self) {
  shardeal_schema *schema = self->schema;
  for (int f = 0; f < schema->field_count; f++)
    for (int other = 0; schema->fields[f].role && other < f; other++)
      if (self->origins[other] == self->origins[f] && !schema->fields[other].is_spare)
        schema->fields[is_renamed(self, f) ? f : other].is_spare = true;
  for (int f = 0; f < schema->field_count; f++)
    if (is_renamed(self, f)) shd_role_by_new_name(schema, f);
  shd_roles_inherit(schema, self->from);
  shd_units_settle(schema, self->from);
}

shardeal_status shd_schema_select(const shardeal_schema *from, const char *const *names,
                                  const char *const *new_names, int count, shardeal_schema **chosen,
                                  int *origins, shardeal_error *error) {
  shardeal_status status = shd_schema_begin(from, false, chosen, error);
  selection self = {from, *chosen, shd_allocate(2 * (int64_t)count, sizeof(int), &status, error)};
  for (int f = 0; !status && f < count; f++) {
    status = shd_schema_need_field(from, names[f], &self.origins[f], error);
    if (!status)
      status =
          shd_schema_adopt(*chosen, from, self.origins[f], new_names ? new_names[f] : NULL, error);
  }
  for (int f = 0; !status && f < count; f++) status = bring_flag(&self, f, error);
  if (!status) settle_roles(&self);
  if (!status && origins) memcpy(origins, self.origins, 2 * (size_t)count * sizeof *origins);
  free(self.origins);
  return shd_schema_end(chosen, status);
}

shardeal_status shardeal_schema_select(const shardeal_schema *from, const char *const *fields,
                                       const char *const *new_names, int count,
                                       shardeal_schema **chosen, shardeal_error *error) {
  return shd_schema_select(from, fields, new_names, count, chosen, NULL, error);
}
