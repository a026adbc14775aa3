/* Roles: one table of their usual names, shapes, directions and units. */
#pragma once

#include "base/schema.h"

#include <shardeal/meaning.h>

#define SHD_ROLE_COUNT (SHARDEAL_DIPOLE_WEIGHT + 1)

typedef enum shd_direction { SHD_SCALAR, SHD_VECTOR, SHD_TENSOR } shd_direction;

typedef struct shd_role_rule {
  const char *name;
  const char *usual; /* names, with spaces between them. '!' marks one that says the opposite */
  const char *stems; /* a field of its shape that has one in its name looks like it */
  bool is_per_row;   /* of a level; else per sample */
  int sizes[2];      /* the numbers in a row */
  shd_direction direction;
  int length, energy; /* the powers of these in its units */
} shd_role_rule;

extern const shd_role_rule shd_role_rules[SHD_ROLE_COUNT];

/* SHARDEAL_NO_ROLE for an unknown name. */
shardeal_field_role shd_role_named(const char *name);

/* The role that a field with this one fills: a gradient fills that of the forces. */
static inline shardeal_field_role shd_role_filled(shardeal_field_role role) {
  return role == SHARDEAL_GRADIENT ? SHARDEAL_FORCES : role;
}

static inline bool shd_fills(const shardeal_field *field, shardeal_field_role role) {
  return role && !field->is_spare && shd_role_filled(field->role) == shd_role_filled(role);
}

/* How many fields fill a role. *first gets the first of them, or -1. */
int shd_role_holders(const shardeal_schema *schema, shardeal_field_role role, int *first);

bool shd_role_fits(shardeal_field_role role, const shardeal_field *field);

/* The role that a field without one may have been meant for, or SHARDEAL_NO_ROLE. */
shardeal_field_role shd_role_resembled(const shardeal_schema *schema, int number);

/* A field that the user has given a usual name takes that role from all others, unless it fills
 * another role. */
void shd_role_by_new_name(shardeal_schema *schema, int number);

/* Remembers the roles that `parent` fills and the schema doesn't, where that would mislead: the
 * cell's, the periodicity's, the time's, and those of which a spare field is left. */
void shd_roles_inherit(shardeal_schema *schema, const shardeal_schema *parent);

/* As shardeal_schema_find_role, but the data must have it. */
shardeal_status shd_schema_need_role(const shardeal_schema *schema, shardeal_field_role role,
                                     int *field, shardeal_error *error);

/* The field with this name, or else the one whose role has it. */
shardeal_status shd_schema_need_field_or_role(const shardeal_schema *schema, const char *name,
                                              int *field, shardeal_error *error);

/* The option roles. It passes over the fields that the schema lacks. */
shardeal_status shd_roles_declare(shardeal_schema *schema, const shd_list *roles,
                                  shardeal_error *error);

/* The field that an item of that option names, or NULL for none. */
const char *shd_declared_field(const shd_list *roles, int item);

/* The atomic number for a symbol, or for its digits. */
shardeal_status shd_element_named(const char *name, int *number, shardeal_error *error);
