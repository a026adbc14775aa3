/* The inside of a spec: the form of each level and field in a batch, and the arrays that follow. */
#pragma once

#include "base/schema.h"

#include <shardeal/batch.h>
#include <stdatomic.h>

/* One element of any type. */
typedef struct shd_value {
  unsigned char bytes[8];
} shd_value;

/* The numbers of arrays are filled in by shd_spec_finish, and are -1 for an absent one. */

typedef struct shd_level_form {
  int64_t markers;    /* before, and again after, each sample's rows */
  int64_t fixed_rows; /* under static shapes, or a sample's under pad LEVEL=N; else 0 */
  int64_t spare_rows; /* of those, how many no real sample may take */
  bool is_padded, is_capped, has_owner, has_mask, has_positions;
  int ptr, counts, owner, mask, positions;
} shd_level_form;

typedef struct shd_field_form {
  bool is_transposed;   /* [k, E] */
  int64_t column_count; /* that are drawn; 0 without the option `columns` */
  shd_value marker_before, marker_after, padding;
  int values, columns;
} shd_field_form;

struct shardeal_spec {
  atomic_long references;
  shardeal_schema *schema;
  int64_t fixed_size; /* under static shapes, else 0 */
  bool has_sample_mask;
  int sample_mask;
  shd_level_form levels[SHARDEAL_MAX_LEVELS];
  shd_field_form *fields;
  char **source_names;
  int source_count;
  int array_count;
  shardeal_array *arrays; /* the first is `ids` */
  int *array_levels;      /* the level whose rows an array runs over, or SHARDEAL_PER_SAMPLE */
};

/* Makes a spec with plain forms, and takes over the schema, even if it fails. The caller may change
 * the forms and the fields' types and shapes, and then finishes it. */
shardeal_status shd_spec_create(shardeal_schema *schema, char *const *sources, int source_count,
                                shardeal_spec **spec, shardeal_error *error);
shardeal_status shd_spec_finish(shardeal_spec *spec, shardeal_error *error);

/* The spec of batches of any size that are made from those of `from`, with the named fields, or
 * with all for NULL. */
shardeal_status shd_spec_select(shardeal_spec *from, const char *const *fields, int count,
                                shardeal_spec **spec, shardeal_error *error);

/* About the bytes of a batch of `size` samples, with extents[level] rows, or a longest sample. */
double shd_spec_bytes(const shardeal_spec *spec, double size, const double *extents);

shardeal_spec *shd_spec_retain(shardeal_spec *spec);
void shd_spec_release(shardeal_spec *spec);

static inline bool shd_spec_is_padded(const shardeal_spec *spec, int level) {
  return level != SHARDEAL_PER_SAMPLE && spec->levels[level].is_padded;
}

/* Whether a column of an index field is delivered without its sample's start row. */
static inline bool shd_spec_stays_local(const shardeal_spec *spec, const shardeal_field *field,
                                        int64_t column) {
  return shd_spec_is_padded(spec, field->level) ||
         shd_spec_is_padded(spec, shd_field_target(field, column));
}
