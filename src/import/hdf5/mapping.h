/* Which arrays of a group become which fields, and what cuts them into samples. */
#pragma once

#include "import/hdf5/source.h"
#include "import/import.h"

/* The end of a message; it takes the file's path. */
#define H5IN_ASK_FOR_FIELDS                                                                        \
  "name the arrays to pack with --field NAME=PATH:AXES; shardeal inspect '%s' suggests a command"

/* The arrays that may give a level's rows. */
typedef enum h5in_cut { H5IN_OFFSETS, H5IN_COUNTS, H5IN_MASK, H5IN_CUTS } h5in_cut;

static inline const char *h5in_cut_option(h5in_cut cut) {
  return (const char *const[H5IN_CUTS]){"offsets", "counts", "mask"}[cut];
}

typedef struct h5in_level {
  const char *name;
  const char *cuts[H5IN_CUTS]; /* paths, or NULL */
} h5in_level;

typedef struct h5in_field {
  const char *name, *path;
  const char *indexes; /* or NULL */
  bool has_sample_axis;
  int first_axis; /* that its samples or rows run along */
  int level;      /* or SHARDEAL_PER_SAMPLE */
} h5in_field;

/* Starts out zeroed. Fields and levels have the numbers that they get in the schema. */
typedef struct h5in_mapping {
  h5in_field *fields;
  int field_count;
  h5in_level levels[SHARDEAL_MAX_LEVELS];
  int level_count;
  bool decodes, fills_unwritten;
  char *text; /* the options' values, cut into the strings above */
} h5in_mapping;

/* From --field, --indexes, --offsets, --counts and --mask. It adds the levels to the schema. */
shardeal_status h5in_mapping_parse(import_settings given, h5in_mapping *mapping,
                                   shardeal_schema *schema, shardeal_error *error);
void h5in_mapping_free(h5in_mapping *mapping);

static inline bool h5in_level_is_counted(const h5in_level *level) {
  return level->cuts[H5IN_OFFSETS] || level->cuts[H5IN_COUNTS];
}
