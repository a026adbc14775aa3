/* The one interface of the derive stage. Each feature is a file that defines a shd_derivation. */
#pragma once

#include "derive/arena.h"
#include "derive/delivered.h"
#include "derive/tallies.h"
#include "plan/planner.h"

/* One sample on its way, by the numbers of the delivered schema. At first it points into its
 * record. A derivation sets rows, and points fields at new values in the arena, which have the form
 * that they would have in a record. It never writes to the values that it finds. */
typedef struct shd_sample {
  const shd_origin *origin;
  shd_id id;
  uint64_t seed;
  int64_t epoch;
  uint32_t *rows;                     /* by level */
  const char **values;                /* by field; unaligned */
  const char *const *records;         /* as they are stored: one for each offset of the reach */
  int64_t *const *columns;            /* by field: those that are drawn for the step */
  const struct shd_made_edges *edges; /* under the option cutoff, once they are made */
} shd_sample;

static inline int64_t shd_rows_on(const shd_sample *sample, int level) {
  return level == SHARDEAL_PER_SAMPLE ? 1 : sample->rows[level];
}

/* What a derivation has while it works on one thread. */
typedef struct shd_workspace {
  shd_arena *arena;
  void *scratch;    /* its own: zeroed at first, and kept from sample to sample */
  int threads;      /* that may share this one sample */
  bool counts_only; /* nothing will be read but the rows */
  shd_tallies *tallies;
} shd_workspace;

/* Where a sample's rows of one field go. Strides count elements; only an index field has others
 * than C's. `shift` is added to its values. */
typedef struct shd_destination {
  void *data;
  /* The field's own, or int64 for an index field, or that of `typed_like`. Any other only for a
   * field that `is_written_in_any_type`. */
  shardeal_type type;
  int64_t row_stride, column_stride;
  shd_row shift;
  bool is_in_batch; /* else in the arena, where it will be read again soon */
} shd_destination;

typedef struct shd_derivation {
  const char *option; /* that asks for it, for messages */
  bool (*is_asked)(const shd_origin *origin);
  bool changes_rows;
  bool
      makes_level; /* under count-only its rows are all that it makes, so known counts replace it */
  bool takes_late_fields; /* it reads through derive/numbers.h, and so must all that follow it */
  size_t state_size, scratch_size;

  /* Checks the schema, adds to it, and fills in the zeroed state, which is read-only afterwards.
   * NULL if there is nothing to do. */
  shardeal_status (*describe)(void *state, shd_delivered *delivered, shardeal_error *error);
  shardeal_status (*derive)(const void *state, shd_workspace *work, shd_sample *sample,
                            shardeal_error *error);

  /* The rest may be NULL. A large field need not be made and then copied. `derive` can leave any
   * memo in place of its values, from which this writes them late, straight into the batch. */
  void (*write)(const void *state, int field, const void *memo, const shd_destination *to);
  /* Tells it that all the derivations after it take late fields, so its own may be late too. */
  void (*may_write_late)(void *state, shd_delivered *delivered);
  /* Once for each share, before its samples: fills in its fields' `drawn_columns`. */
  void (*draw)(const void *state, const shd_share *share, int64_t *const *columns);
  void (*free_state)(void *state);
  void (*free_scratch)(void *scratch);
} shd_derivation;

/* For `describe`, after it has added fields to the schema: the derivation writes those from `first`
 * on late. */
static inline void shd_write_late(shd_delivered *delivered, int first) {
  for (int f = first; f < delivered->schema->field_count; f++)
    delivered->fields[f].writer = delivered->count - 1;
}

/* For `describe`: the field's values will be float64, and are rounded to `type` only in the end. */
static inline void shd_widen_until_cast(shd_delivered *delivered, int field, shardeal_type type) {
  if (!delivered->fields[field].uncast_type) delivered->fields[field].uncast_type = type;
  delivered->schema->fields[field].type = SHARDEAL_FLOAT64;
}

/* Writes a late field's rows, with the derivation `writer`. */
static inline void shd_write_field(const shd_delivered *delivered, int writer, int field,
                                   const void *memo, const shd_destination *to) {
  delivered->derivations[writer].kind->write(delivered->derivations[writer].state, field, memo, to);
}

/* For `derive`. */
static inline shardeal_status shd_set_rows(shd_sample *sample, int level, int64_t rows,
                                           const char *what, shardeal_error *error) {
  sample->rows[level] = (uint32_t)rows;
  if (rows <= SHARDEAL_MAX_ROWS) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it has %" PRId64 " %s, and the limit is 2^31 - 1", rows, what);
}
