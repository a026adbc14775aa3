#include "source/union.h"

#include "base/categories.h"
#include "base/roles.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

#define BAD SHARDEAL_ERROR_DATA
#define HASH_DIGITS 16 /* with which a grid starts */

typedef struct joining {
  const shd_part *parts;
  char *const *names;
  int count;
  bool numbers_parts;
  shd_union *all;
  shardeal_schema *joined;
  int **targets;                        /* by part and its field: the union's field. -1 if none */
  int firsts[SHARDEAL_MAX_FIELDS];      /* by the union's field: the part that brought it */
  bool is_claimed[SHARDEAL_MAX_FIELDS]; /* by a field of the part that is being joined */
  shardeal_schema part;                 /* that part, with the union's names for its levels */
} joining;

static bool fills_a_role(const shardeal_field *field) {
  return shd_fills(field, field->role);
}

/* The one field that fills a role, or -1. */
static int sole_holder(const shardeal_schema *schema, shardeal_field_role role) {
  int first;
  return shd_role_holders(schema, role, &first) == 1 ? first : -1;
}

/* Whether a field without a role can take that of its namesake, for want of a rival. */
static bool may_take_role(const shardeal_schema *schema, const shardeal_field *field,
                          shardeal_field_role role) {
  return !field->role && !field->is_spare && !shd_role_holders(schema, role, &(int){0});
}

static int match_by_name(const joining *self, const shardeal_field *field) {
  int number = shardeal_schema_find_field(self->joined, field->name);
  if (number < 0 || self->is_claimed[number] || shd_is_flag(self->joined, number)) return -1;
  const shardeal_field *known = &self->joined->fields[number];
  if (fills_a_role(field))
    return shd_fills(known, field->role) || may_take_role(self->joined, known, field->role) ? number
                                                                                            : -1;
  return !fills_a_role(known) || may_take_role(&self->part, field, known->role) ? number : -1;
}

/* A flat row joins any shape with as many numbers, as 9 does 3 x 3. A role's two forms join too. */
static void join_shapes(shardeal_field *known, shardeal_field *alike) {
  bool are_forms = known->row_elements != alike->row_elements && known->role &&
                   shd_role_fits(known->role, known) && shd_role_fits(known->role, alike);
  bool is_flat = known->row_elements == alike->row_elements && !alike->index_count &&
                 (known->ndim <= 1 || alike->ndim <= 1);
  if (!are_forms && !is_flat) return;
  bool is_richer = is_flat ? alike->ndim > known->ndim : alike->row_elements > known->row_elements;
  shardeal_field *to = is_richer ? known : alike, *from = is_richer ? alike : known;
  to->ndim = from->ndim;
  to->row_elements = from->row_elements;
  memcpy(to->shape, from->shape, sizeof to->shape);
}

static shardeal_status check_alike(const joining *self, int part, int number,
                                   const shardeal_field *alike, shardeal_error *error) {
  const shardeal_field *known = &self->joined->fields[number];
  const char *here = self->names[part], *there = self->names[self->firsts[number]];
  if (shd_field_hash(&self->part, alike) != shd_field_hash(self->joined, known))
    return shardeal_fail(
        error, BAD, "it has another shape%s in %s than in %s; rename one, or leave it out",
        known->row_elements != alike->row_elements ? "" : ", level or indexed level", here, there);
  if (!shd_units_agree(known, alike))
    return shardeal_fail(
        error, BAD,
        "it has the units '%s' in %s, but '%s' in %s. Convert lengths and energies "
        "with in_units or with shardeal pack --units; if a file is wrong, open it "
        "with the option units FIELD=UNITS",
        shd_units_of(alike).text, here, shd_units_of(known).text, there);
  if (*known->grid && *alike->grid && strncmp(known->grid, alike->grid, HASH_DIGITS) != 0)
    return shardeal_fail(error, BAD,
                         "its rows lie on another grid in %s than in %s, by%s; give them the same, "
                         "or leave it out",
                         here, there, known->grid + strnlen(known->grid, HASH_DIGITS));
  if (!known->categories != !alike->categories)
    return shardeal_fail(error, BAD,
                         "it holds codes of categories in %s, but plain numbers in %s; pack their "
                         "sources together, or leave it out",
                         known->categories ? there : here, known->categories ? here : there);
  return SHARDEAL_OK;
}

static shardeal_status merge_field(joining *self, int part, int own, int number,
                                   shardeal_error *error) {
  shardeal_field *known = &self->joined->fields[number], alike = self->part.fields[own];
  if (!known->role && alike.role) {
    known->role = alike.role;
    known->is_spare |= alike.is_spare;
    known->is_negated = alike.is_negated;
  }
  uint8_t *weighed = &self->joined->standings[number].weighed_type;
  shardeal_type other = self->part.standings[own].weighed_type;
  *weighed =
      (uint8_t)shd_type_holding(*weighed ? *weighed : known->type, other ? other : alike.type);
  join_shapes(known, &alike);
  alike.type = known->type = shd_type_holding(known->type, alike.type);
  memcpy(alike.name, known->name, sizeof alike.name);
  shardeal_status status = check_alike(self, part, number, &alike, error);
  if (status) return shd_in_context(error, status, "field '%s' can't be joined", known->name);
  if (!*known->units) memcpy(known->units, alike.units, sizeof alike.units);
  if (!*known->grid) memcpy(known->grid, alike.grid, sizeof alike.grid);
  return shd_categories_merge(known, &alike, error);
}

static shardeal_status join_field(joining *self, int part, int own, shardeal_error *error) {
  int *target = &self->targets[part][own];
  const shardeal_field *field = &self->part.fields[own];
  if (*target < 0) *target = match_by_name(self, field);
  if (*target >= 0) {
    self->is_claimed[*target] = true;
    return merge_field(self, part, own, *target, error);
  }
  shardeal_status status = shd_schema_adopt(self->joined, &self->part, own,
                                            shd_free_name(self->joined, field->name).text, error);
  if (status) return status;
  *target = self->joined->field_count - 1;
  self->firsts[*target] = part;
  self->is_claimed[*target] = true;
  return SHARDEAL_OK;
}

/* The atoms are one level, whatever each part calls it. */
static shardeal_status join_levels(joining *self, int part, shardeal_error *error) {
  shardeal_schema *own = &self->part;
  int known = sole_holder(self->joined, SHARDEAL_POSITIONS);
  int positions = sole_holder(own, SHARDEAL_POSITIONS);
  const char *atoms = known < 0 ? NULL : self->joined->levels[self->joined->fields[known].level];
  if (atoms && positions >= 0 && shardeal_schema_find_level(own, atoms) < 0)
    memcpy(own->levels[own->fields[positions].level], atoms, sizeof *own->levels);
  memset(self->all->levels[part], -1, sizeof *self->all->levels);
  for (int l = 0; l < own->level_count; l++) {
    shardeal_status status = shardeal_schema_add_level(self->joined, own->levels[l], error);
    if (status) return status;
    self->all->levels[part][shardeal_schema_find_level(self->joined, own->levels[l])] = (int8_t)l;
  }
  self->joined->left_out |= own->left_out & (positions >= 0 ? ~0u : 1u << SHARDEAL_TIME);
  return SHARDEAL_OK;
}

/* A flag keeps its place among the fields, on which saved states rest. flags[owner] gets its number
 * in the union, plus one. */
static shardeal_status place_flag(joining *self, int part, int flag, int *flags,
                                  shardeal_error *error) {
  const shardeal_schema *own = &self->part;
  int owner = 0;
  while (own->fields[owner].presence != flag) owner++;
  const char *name = own->fields[owner].name;
  const shardeal_field *known = shardeal_schema_field(self->joined, self->targets[part][owner]);
  if (!known) known = shd_field_named(self->joined, name);
  if (shd_is_flag(own, owner) || (known && known->presence >= 0)) return SHARDEAL_OK;
  shd_name new_name = shd_flag_name(known ? known->name : name);
  bool is_renamed = known && strcmp(known->name, name) != 0;
  new_name = shd_free_name(self->joined, is_renamed ? new_name.text : own->fields[flag].name);
  shardeal_status status = shd_schema_adopt(self->joined, own, flag, new_name.text, error);
  if (!status) self->is_claimed[(flags[owner] = self->joined->field_count) - 1] = true;
  return status;
}

bool shd_is_part_number(const shardeal_field *field) {
  return strcmp(field->name, SHD_PART_FIELD) == 0 && field->is_spare && !field->role &&
         field->presence < 0;
}

static shardeal_status join_part(joining *self, int part, shardeal_error *error) {
  const shardeal_schema *own = &self->part;
  self->part = *self->parts[part].schema;
  memset(self->is_claimed, 0, sizeof self->is_claimed);
  shardeal_status status = join_levels(self, part, error);
  int *targets = self->targets[part] = shd_allocate(own->field_count, sizeof(int), &status, error);
  for (int f = 0; !status && f < own->field_count; f++) {
    shardeal_field_role role = own->fields[f].role;
    targets[f] = sole_holder(own, role) == f ? sole_holder(self->joined, role) : -1;
    if (targets[f] >= 0) self->is_claimed[targets[f]] = true;
  }
  int *flags = shd_allocate(own->field_count, sizeof *flags, &status, error);
  for (int f = 0; !status && f < own->field_count; f++)
    if (!self->numbers_parts || !shd_is_part_number(&own->fields[f]))
      status = shd_is_flag(own, f) ? place_flag(self, part, f, flags, error)
                                   : join_field(self, part, f, error);
  for (int f = 0; !status && f < own->field_count; f++)
    if (flags[f]) self->joined->fields[targets[f]].presence = flags[f] - 1;
  free(flags);
  return status;
}

/* A part whose label only looks like one must not pass for a part without labels. */
static void raise_look_alikes(const joining *self, int part) {
  const shardeal_schema *own = self->parts[part].schema;
  for (int f = 0, first; f < own->field_count; f++) {
    shardeal_field_role role = shd_role_resembled(own, f);
    if (!role || shd_role_holders(own, role, &first)) continue;
    shardeal_field *field = &self->joined->fields[self->targets[part][f]];
    if (!field->role && shd_role_fits(role, field) && shd_role_holders(self->joined, role, &first))
      field->role = role;
  }
}

/* The part's field that gives one of the union's, or -1. */
static int giver(const joining *self, int part, int number) {
  for (int f = 0; f < self->parts[part].schema->field_count; f++)
    if (self->targets[part][f] == number) return f;
  return -1;
}

static shardeal_status add_own_field(shardeal_schema *joined, const char *name, shardeal_type type,
                                     shardeal_error *error) {
  shardeal_schema *alone;
  shardeal_status status = shardeal_schema_create(&alone, error);
  if (!status) status = shardeal_schema_add_field(alone, name, type, NULL, 0, NULL, NULL, error);
  if (!status) status = shd_schema_adopt(joined, alone, 0, NULL, error);
  shardeal_schema_destroy(alone);
  return status;
}

/* Adds the field's flag if it needs one, and room for -1 if that stands in somewhere. */
static shardeal_status settle_presence(joining *self, int number, shardeal_error *error) {
  shardeal_field *field = &self->joined->fields[number];
  bool is_lacked = false, is_flagged = false;
  if (shd_is_flag(self->joined, number)) return SHARDEAL_OK;
  for (int part = 0; part < self->count; part++) {
    const shardeal_field *own =
        shardeal_schema_field(self->parts[part].schema, giver(self, part, number));
    is_lacked |= !own;
    is_flagged |= own && own->presence >= 0;
  }
  if (is_lacked && (field->index_count || field->categories))
    field->type = shd_type_holding(field->type, SHARDEAL_INT8);
  if (field->presence >= 0 || (!is_lacked && !is_flagged)) return SHARDEAL_OK;
  shd_name name = shd_free_name(self->joined, shd_flag_name(field->name).text);
  field->presence = self->joined->field_count;
  return add_own_field(self->joined, name.text, SHARDEAL_BOOL, error);
}

static shardeal_status describe_gift(const joining *self, int part, int own,
                                     shardeal_error *error) {
  const shardeal_field *from = &self->parts[part].schema->fields[own];
  shardeal_field *field = &self->joined->fields[self->targets[part][own]];
  shd_gift *gift = shd_gift_of(self->all, part, self->targets[part][own]);
  gift->field = own;
  gift->is_negated = from->role && from->is_negated != field->is_negated;
  if (from->role && (from->role == SHARDEAL_GRADIENT) != (field->role == SHARDEAL_GRADIENT))
    gift->sign = -1;
  if (field->presence >= 0)
    *shd_gift_of(self->all, part, field->presence) = (shd_gift){from->presence, 1, .sign = 1};
  shardeal_status status = SHARDEAL_OK;
  if (shd_categories_cover(field, from)) return status;
  while (shardeal_convert(&(int64_t){field->category_count - 1}, SHARDEAL_INT64, &(int64_t){0},
                          field->type, 1, NULL))
    field->type = shardeal_type_size(field->type) < 4 ? SHARDEAL_INT32 : SHARDEAL_INT64;
  gift->codes = shd_allocate(from->category_count, sizeof *gift->codes, &status, error);
  return status ? status : shd_categories_recode(field, from, gift->codes, error);
}

static shardeal_status describe_gifts(const joining *self, int part, int part_field,
                                      shardeal_error *error) {
  for (int f = 0; f < self->joined->field_count; f++) {
    const shardeal_field *field = &self->joined->fields[f];
    double fill = f == part_field                           ? (double)part
                  : shardeal_type_is_float(field->type)     ? NAN
                  : field->index_count || field->categories ? -1
                                                            : 0;
    *shd_gift_of(self->all, part, f) = (shd_gift){-1, fill, .sign = 1};
  }
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < self->parts[part].schema->field_count; f++)
    if (self->targets[part][f] >= 0) status = describe_gift(self, part, f, error);
  return status;
}

shardeal_status shd_check_cutoffs(const char *name, double cutoff, const char *other_name,
                                  double other, shardeal_error *error) {
  if (fabs(cutoff - other) <= 1e-12 * cutoff) return SHARDEAL_OK;
  if (cutoff == 0) return shd_check_cutoffs(other_name, other, name, cutoff, error);
  shardeal_fail(error, BAD, other > 0 ? "for %.15g" : "records none", other);
  return shardeal_fail(
      error, BAD,
      "%s has edges for the cutoff %.15g, but %s %s; pack them with one cutoff, or "
      "leave the edges out with the option fields, and make them in the batch",
      name, cutoff, other_name, error ? error->message : "");
}

/* Atoms without edges would pass for atoms without neighbours. */
static shardeal_status settle_cutoff(const joining *self, shardeal_error *error) {
  int known = 0;
  while (known < self->count && !(self->parts[known].schema->cutoff > 0 &&
                                  shd_field_named(self->parts[known].schema, "edge_index")))
    known++;
  shardeal_status status = SHARDEAL_OK;
  for (int part = 0; !status && known < self->count && part < self->count; part++) {
    const shardeal_schema *own = self->parts[part].schema;
    bool has_edges = shd_field_named(own, "edge_index");
    self->joined->cutoff = self->parts[known].schema->cutoff;
    if (has_edges || sole_holder(own, SHARDEAL_POSITIONS) >= 0)
      status = shd_check_cutoffs(self->names[known], self->joined->cutoff, self->names[part],
                                 has_edges ? own->cutoff : 0, error);
  }
  return status;
}

static shardeal_status number_parts(const joining *self, shardeal_error *error) {
  int taken = shardeal_schema_find_field(self->joined, SHD_PART_FIELD);
  if (taken >= 0)
    return shardeal_fail(error, BAD,
                         "%s has a field '" SHD_PART_FIELD
                         "', which is the name of the part's number; rename it or leave it out",
                         self->names[self->firsts[taken]]);
  shardeal_status status = add_own_field(self->joined, SHD_PART_FIELD, SHARDEAL_INT64, error);
  return status ? status : shardeal_schema_set_role(self->joined, SHD_PART_FIELD, "none", error);
}

static shardeal_status join_all(joining *self, shardeal_error *error) {
  shd_union *all = self->all;
  shardeal_status status = SHARDEAL_OK;
  for (int part = 0; !status && part < self->count; part++) status = join_part(self, part, error);
  for (int part = 0; !status && part < self->count; part++) raise_look_alikes(self, part);
  if (!status) shd_units_keep(self->joined);
  for (int f = 0, fields = self->joined->field_count; !status && f < fields; f++)
    status = settle_presence(self, f, error);
  if (!status && self->numbers_parts) status = number_parts(self, error);
  all->gifts = shd_allocate((int64_t)self->count * self->joined->field_count, sizeof *all->gifts,
                            &status, error);
  if (status) return status;
  all->field_count = self->joined->field_count;
  for (int part = 0; !status && part < self->count; part++)
    status = describe_gifts(self, part, self->numbers_parts ? all->field_count - 1 : -1, error);
  return status ? status : settle_cutoff(self, error);
}

shardeal_status shd_union_make(const shd_part *parts, char *const *names, int count,
                               bool numbers_parts, shd_union *all, shardeal_error *error) {
  shardeal_status status = shardeal_schema_create(&all->schema, error);
  all->part_count = count;
  all->levels = shd_allocate(count, sizeof *all->levels, &status, error);
  int **targets = shd_allocate(count, sizeof *targets, &status, error);
  joining *self = shd_allocate(1, sizeof *self, &status, error);
  if (self) {
    *self = (joining){parts, names, count, numbers_parts, all, all->schema, .targets = targets};
    status = join_all(self, error);
  }
  for (int part = 0; targets && part < count; part++) free(targets[part]);
  free(targets);
  free(self);
  return status;
}

void shd_union_free(shd_union *all) {
  for (int64_t i = 0; i < (int64_t)all->part_count * all->field_count; i++)
    free(all->gifts[i].codes);
  free(all->gifts);
  free(all->levels);
}
