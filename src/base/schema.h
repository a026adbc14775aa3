/* The inside of a schema. */
#pragma once

#include "base/text.h"

#include <shardeal/meaning.h>

#define SHD_SAMPLE_LEVEL "sample"

/* What the library keeps about a field of a data set, beyond what users see. */
typedef struct shd_standing {
  bool is_aside;       /* it has a row for each sample only by chance, and is chosen only by name */
  bool is_barred;      /* its values would be wrong. It only counts for the fingerprint */
  uint8_t stored_type; /* 0 unless decoding may change its values */
  /* Seeded orders weigh samples by the bytes that the user asked for. */
  bool came_along;      /* it is a flag that nobody named */
  uint8_t weighed_type; /* its stored type, where `decode` was not asked for; or 0 */
} shd_standing;

struct shardeal_schema {
  int level_count;
  char levels[SHARDEAL_MAX_LEVELS][SHARDEAL_MAX_NAME + 1];
  int field_count;
  shardeal_field *fields; /* in `storage` */
  shd_buffer storage;
  double cutoff;     /* of the stored edges, if the files record one; else 0 */
  uint32_t left_out; /* a bit for each role whose field a choice has dropped, to its loss */
  shd_standing standings[SHARDEAL_MAX_FIELDS];
};

/* Makes a schema without fields that has the cutoff of `from`, and perhaps its levels. */
shardeal_status shd_schema_begin(const shardeal_schema *from, bool with_levels,
                                 shardeal_schema **schema, shardeal_error *error);

/* Hands out a finished schema, or none. */
shardeal_status shd_schema_end(shardeal_schema **schema, shardeal_status status);

/* Adds a field of `from`, without its flag, and the levels that it needs. NULL keeps its name. */
shardeal_status shd_schema_adopt(shardeal_schema *schema, const shardeal_schema *from, int field,
                                 const char *name, shardeal_error *error);

/* As shardeal_schema_add_field, but the name gives it no role and no flag. */
shardeal_status shd_schema_add_plain_field(shardeal_schema *schema, const char *name,
                                           shardeal_type type, const char *level, int ndim,
                                           const int64_t *shape, const char *indexes,
                                           shardeal_error *error);

/* selection.c */

/* Just the named fields of `from`, in the order given, and the levels that they need. */
shardeal_status shd_schema_choose(const shardeal_schema *from, const char *const *names, int count,
                                  shardeal_schema **chosen, shardeal_error *error);

/* The whole of a catalog, but for the fields that are set aside. */
shardeal_status shd_schema_choose_all(const shardeal_schema *catalog, shardeal_schema **chosen,
                                      shardeal_error *error);

/* shardeal_schema_select. `origins` may be NULL, or has room for 2 x count, and gets each field's
 * number in `from`. */
shardeal_status shd_schema_select(const shardeal_schema *from, const char *const *names,
                                  const char *const *new_names, int count, shardeal_schema **chosen,
                                  int *origins, shardeal_error *error);

/* Gives each field the flag that its namesake has in `from`, if the schema has that flag too. */
void shd_schema_link(shardeal_schema *schema, const shardeal_schema *from);

/* presence.c */

typedef struct shd_name {
  char text[SHARDEAL_MAX_NAME + 16];
} shd_name;

/* has_NAME, as a new flag is called. */
shd_name shd_flag_name(const char *field);

/* `name`, or with the first of _2, _3 and so on that no field of the schema has. */
shd_name shd_free_name(const shardeal_schema *schema, const char *name);

bool shd_can_be_flag(const shardeal_field *field);
bool shd_is_flag(const shardeal_schema *schema, int field);

/* The flag that a field's name implies, or -1. */
int shd_flag_by_name(const shardeal_schema *schema, int field);

/* For a field that the user has just named: finds its flag, or the field whose flag it is. */
void shd_link_by_name(shardeal_schema *schema, int field);

/* schema.c */

/* As the public find functions, but a miss is an error that lists the known names. */
shardeal_status shd_schema_need_field(const shardeal_schema *schema, const char *name, int *field,
                                      shardeal_error *error);
shardeal_status shd_schema_need_level(const shardeal_schema *schema, const char *name, int *level,
                                      shardeal_error *error);

/* The field with this name, or NULL. */
static inline const shardeal_field *shd_field_named(const shardeal_schema *schema,
                                                    const char *name) {
  return shardeal_schema_field(schema, shardeal_schema_find_field(schema, name));
}

/* shardeal_schema_cast, for a list that is parsed already. */
shardeal_status shd_cast(shardeal_schema *schema, const shd_list *casts, shardeal_error *error);

/* Covers a field's name, type, shape and levels, but not their numbers. */
uint64_t shd_field_hash(const shardeal_schema *schema, const shardeal_field *field);

/* Covers all fields and levels, and their order. */
uint64_t shd_schema_hash(const shardeal_schema *schema);

static inline int64_t shd_field_row_bytes(const shardeal_field *field) {
  return field->row_elements * (int64_t)shardeal_type_size(field->type);
}

/* The level that a column of an index field points into. */
static inline int shd_field_target(const shardeal_field *field, int64_t column) {
  return field->indexes[field->index_count == 1 ? 0 : column];
}
