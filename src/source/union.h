/* The fields of several parts as one schema. Fields join by their role, and else by their name.
 * One that some part lacks gets a flag, types are widened, and categories get one list. */
#pragma once

#include "source/source.h"

#define SHD_PART_FIELD "source"

/* Whether a join made the field, so that a later one may replace it. Its role is declared to be
 * "none", which tells it from a user's field of that name, in a saved file too. */
bool shd_is_part_number(const shardeal_field *field);

/* A field of a part: one of its source's, or else a table with a row for each of its samples. */
typedef struct shd_part_field {
  const char *stored; /* a name that outlives the joined source */
  const char *table;
  double factor; /* by which its values are multiplied; 0 for none */
} shd_part_field;

/* It owns its schema and fields. Its source and the tables must outlive the joined source. */
typedef struct shd_part {
  const shd_source *source;
  shardeal_schema *schema; /* the fields that it brings, under their new names */
  shd_part_field *fields;  /* NULL if they are the source's of the same names */
  uint64_t tables_hash;    /* of the values in their tables */
} shd_part;

/* How a part gives the values of one field of the union. */
typedef struct shd_gift {
  int field;       /* its own, or -1 */
  double fill;     /* what stands in, if it has none */
  double sign;     /* -1 between a gradient and forces */
  bool is_negated; /* between fixed and move_mask */
  int64_t *codes;  /* the union's for each of its own, or NULL if they are the same */
} shd_gift;

/* Starts out zeroed. */
typedef struct shd_union {
  shardeal_schema *schema;
  int part_count, field_count;
  shd_gift *gifts;                       /* by part, and then by the union's fields */
  int8_t (*levels)[SHARDEAL_MAX_LEVELS]; /* likewise: the part's own level, or -1 */
} shd_union;

static inline shd_gift *shd_gift_of(const shd_union *all, int part, int field) {
  return &all->gifts[(int64_t)part * all->field_count + field];
}

/* Local. `names` are for messages. With `numbers_parts` there is a field SHD_PART_FIELD. Free the
 * union also after a failure; whoever takes its schema destroys that. */
shardeal_status shd_union_make(const shd_part *parts, char *const *names, int count,
                               bool numbers_parts, shd_union *all, shardeal_error *error);
void shd_union_free(shd_union *all);

/* Refuses stored edges whose cutoffs differ. 0 stands for one that is not recorded. */
shardeal_status shd_check_cutoffs(const char *name, double cutoff, const char *other_name,
                                  double other, shardeal_error *error);

/* widening.c. The narrowest type that holds the values of both, as far as there is one. */
shardeal_type shd_type_holding(shardeal_type a, shardeal_type b);

/* Converts values to such a type. A value that would change is an error. */
shardeal_status shd_widen_values(const void *values, shardeal_type from, void *wide,
                                 shardeal_type to, int64_t count, shardeal_error *error);
