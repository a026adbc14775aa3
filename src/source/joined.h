/* Several sources as one, with the union of their fields. Missing fields are filled in while
 * reading, so that weights, masks and statistics see them like any other. */
#ifndef SHD_JOINED_H
#define SHD_JOINED_H

#include "source/source.h"

/* A field of a part: one of its source's, or else a table with a row for each of its samples. */
typedef struct shd_part_field {
  const char *stored;
  const char *table;
  double factor; /* by which its values are multiplied; 0 for none */
} shd_part_field;

/* Of this, the source and the tables must outlive the joined source. The rest is copied. */
typedef struct shd_part {
  const char *name;
  const shd_source *source;
  const shardeal_schema *schema; /* the fields that it brings, under their new names */
  const shd_part_field *fields;  /* NULL if they are the source's of the same names */
} shd_part;

/* Local. With `numbers_parts` there is a field `source`. Close the source also after a failure. */
shardeal_status shd_joined_open(const shd_part *parts, int count, bool numbers_parts,
                                int64_t slab_bytes, shd_source **source, shardeal_error *error);

#endif
