/* What a sample consists of: fields on levels. And samples in the caller's memory. */
#ifndef SHARDEAL_SCHEMA_H
#define SHARDEAL_SCHEMA_H

#include <shardeal/type.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARDEAL_MAX_FIELDS 4096
#define SHARDEAL_MAX_LEVELS 64
#define SHARDEAL_MAX_NAME 255              /* bytes in the name of a field or level */
#define SHARDEAL_MAX_ROW_AXES 8            /* axes of a field after the first */
#define SHARDEAL_MAX_INDEX_LEVELS 16       /* entries in an index field's list of levels */
#define SHARDEAL_MAX_ROWS 2147483647       /* rows of one sample on one level */
#define SHARDEAL_MAX_ROW_BYTES 68719476736 /* bytes in one row of one field: 64 GiB */
#define SHARDEAL_GRID_SIZE 128

/* The level of a field that has one row per sample. */
#define SHARDEAL_PER_SAMPLE (-1)

/* What a field is to a model of atoms, or to a series. meaning.h says how a field gets one. */
typedef enum shardeal_field_role {
  SHARDEAL_NO_ROLE,
  SHARDEAL_ELEMENTS,
  SHARDEAL_POSITIONS,
  SHARDEAL_CELL,
  SHARDEAL_PERIODIC,
  SHARDEAL_FIXED,
  SHARDEAL_ENERGY,
  SHARDEAL_FORCES,
  SHARDEAL_GRADIENT,
  SHARDEAL_STRESS,
  SHARDEAL_VIRIAL,
  SHARDEAL_DIPOLE,
  SHARDEAL_TOTAL_CHARGE,
  SHARDEAL_SPIN,
  SHARDEAL_TIME,
  SHARDEAL_WEIGHT,
  SHARDEAL_ENERGY_WEIGHT,
  SHARDEAL_FORCES_WEIGHT,
  SHARDEAL_STRESS_WEIGHT,
  SHARDEAL_VIRIAL_WEIGHT,
  SHARDEAL_DIPOLE_WEIGHT
} shardeal_field_role;

typedef struct shardeal_field {
  char name[SHARDEAL_MAX_NAME + 1];
  shardeal_type type;
  int level;                            /* a level's number, or SHARDEAL_PER_SAMPLE */
  int ndim;                             /* axes of one row: 0 if a row is one number */
  int64_t shape[SHARDEAL_MAX_ROW_AXES]; /* of one row */
  int64_t row_elements;                 /* the product of `shape` */
  int index_count; /* 0: no index field. 1: every column indexes one level. Else one per column */
  int indexes[SHARDEAL_MAX_INDEX_LEVELS]; /* the levels that the values are row numbers of */
  char units[SHARDEAL_MAX_NAME + 1];      /* such as "eV"; empty if they are not known */
  int presence; /* the flag that says which samples have the field, or -1 if all do */
  shardeal_field_role role;
  bool is_spare;   /* it turns and converts as its role says, but no model gets it for that role */
  bool is_negated; /* it is true where its role is false, as move_mask is for `fixed` */
  const char *const *categories; /* the names of its codes, or NULL */
  int64_t category_count;
  /* What a row's axes stand for, such as latitudes: a hash, and then words. Empty if unknown. */
  char grid[SHARDEAL_GRID_SIZE];
} shardeal_field;

typedef struct shardeal_schema shardeal_schema;

/* A run of samples as flat arrays, the way a file holds them. The library only reads them. */
typedef struct shardeal_samples {
  int64_t count;
  /* rows[level][sample]: how many rows a sample has. May be NULL without levels or samples. */
  const int64_t *const *rows;
  /* fields[field]: the rows of all the samples, in C order and native byte order. Index values are
   * local to their sample, or -1 for "none". A field without rows may be NULL. */
  const void *const *fields;
} shardeal_samples;

SHARDEAL_CHECKED shardeal_status shardeal_schema_create(shardeal_schema **schema,
                                                        shardeal_error *error);
SHARDEAL_CHECKED shardeal_status shardeal_schema_copy(const shardeal_schema *schema,
                                                      shardeal_schema **copy,
                                                      shardeal_error *error);
SHARDEAL_API void shardeal_schema_destroy(shardeal_schema *schema);

/* Adds a level, unless it is there. Levels and fields are numbered from 0 as they are added. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_add_level(shardeal_schema *schema,
                                                           const char *name, shardeal_error *error);

/* Adds a field, and the levels that it names. It gets the role and the flag that its name implies.
 *   level        NULL for one row per sample
 *   ndim, shape  the axes of one row: {11} for x[nodes, 11], none for y[samples]
 *   indexes      NULL, or for an index field "node", or a level per column: "author,paper" */
SHARDEAL_CHECKED shardeal_status shardeal_schema_add_field(
    shardeal_schema *schema, const char *name, shardeal_type type, const char *level, int ndim,
    const int64_t *shape, const char *indexes, shardeal_error *error);

/* Says what a field's values are measured in. A writer stores this as the attribute `units`, and a
 * data set's schema has what its files say. It changes no value and no fingerprint. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_set_units(shardeal_schema *schema,
                                                           const char *field, const char *units,
                                                           shardeal_error *error);

/* Gives fields other types, as the option `cast` does: "float32,z=uint8". A bare float type applies
 * to every float field, and FIELD=TYPE wins over it wherever it stands. NULL changes nothing.
 * After a failure, some fields may have changed. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_cast(shardeal_schema *schema, const char *casts,
                                                      shardeal_error *error);

SHARDEAL_API int shardeal_schema_field_count(const shardeal_schema *schema);
SHARDEAL_API int shardeal_schema_level_count(const shardeal_schema *schema);

/* NULL for a number out of range. The result is valid until the schema changes. */
SHARDEAL_API const shardeal_field *shardeal_schema_field(const shardeal_schema *schema, int field);
SHARDEAL_API const char *shardeal_schema_level(const shardeal_schema *schema, int level);

/* The levels that a field indexes, as shardeal_schema_add_field takes them. Empty for none. */
typedef struct shardeal_indexes {
  char text[SHARDEAL_MAX_INDEX_LEVELS * (SHARDEAL_MAX_NAME + 1)];
} shardeal_indexes;
SHARDEAL_API shardeal_indexes shardeal_schema_indexes(const shardeal_schema *schema,
                                                      const shardeal_field *field);

/* The number of a field or level, or -1. A field's name may start with a slash. */
SHARDEAL_API int shardeal_schema_find_field(const shardeal_schema *schema, const char *name);
SHARDEAL_API int shardeal_schema_find_level(const shardeal_schema *schema, const char *name);

#ifdef __cplusplus
}
#endif
#endif
