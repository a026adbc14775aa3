/* The inside of a batch, and the pool that reuses batches. */
#pragma once

#include "base/memory.h"
#include "base/record.h"
#include "base/settings.h"
#include "batch/spec.h"
#include "derive/tallies.h"

#include <shardeal/models.h>

typedef struct shd_pool shd_pool;

/* Finds the rows of the samples that absent ranks have. Batches keep it alive. */
typedef struct shd_row_lookup shd_row_lookup;
struct shd_row_lookup {
  atomic_long references;
  const int32_t *(*find)(shd_row_lookup *lookup, const char *level); /* by id; NULL on failure */
  void (*close)(shd_row_lookup *lookup);
};

static inline void shd_row_lookup_release(shd_row_lookup *lookup) {
  if (lookup && atomic_fetch_sub(&lookup->references, 1) == 1) lookup->close(lookup);
}

struct shardeal_batch {
  atomic_long references;
  shd_pool *pool;
  shardeal_batch *next_idle;
  const void *builder;
  shardeal_spec *spec;
  char *memory;
  int64_t capacity, bytes;
  int64_t payload; /* the bytes without the gaps between arrays */

  int64_t size, filler;
  int64_t extents[SHARDEAL_MAX_LEVELS]; /* a level's rows; if it is padded, the longest sample's */
  int64_t rows[SHD_TIERS];              /* of real samples, without markers */
  shd_tallies tallies;

  int64_t epoch, step;
  bool ends_epoch;
  bool is_replica;     /* an earlier rank has the same batch */
  int ranks;           /* that the step is dealt over */
  shd_rank_of as_rank; /* its sampler's option */
  bool is_by_id;       /* it was fetched, and is of no step */
  int64_t totals[SHD_TIERS];
  /* Under as-rank: the step's other real samples, whose rows are not in the totals of levels. */
  shd_row_lookup *lookup;
  shd_buffer absent_ids;
  int64_t absent_count;

  shardeal_model_arrays *_Atomic model_arrays; /* of its pool's form, until they are taken */
  void *attached;
  void (*release_attached)(void *data);
  shardeal_array arrays[];
};

/* A pool lives until it is closed and its last batch is released. Without `settings`, or without an
 * allocator in them, it takes ordinary memory. */
shardeal_status shd_pool_open(shardeal_spec *spec, const shd_settings *settings, shd_pool **pool,
                              shardeal_error *error);
void shd_pool_close(shd_pool *pool);

/* Beside batches of `usual` bytes, a pool keeps no larger block than this. So a huge batch doesn't
 * inflate it for good. */
static inline int64_t shd_pool_largest_kept(int64_t usual) {
  return shd_add(shd_multiply(usual, 3), 2 * SHD_MIB);
}

/* A batch with room for `size` samples and these extents, and arrays with no values yet. The pool
 * grows rather than blocks. A builder gets one that it had before if it can, for its cache's sake.
 */
shardeal_status shd_pool_take(shd_pool *pool, const void *builder, int64_t size,
                              const int64_t *extents, shardeal_batch **batch,
                              shardeal_error *error);

/* The first form that the pool was offered, or NULL. `offered` may be NULL too. */
const shardeal_model_form *shd_pool_model_form(shd_pool *pool, const shardeal_model_form *offered);

/* models.c. Makes the arrays of that form for a batch that is not delivered yet. */
void shd_batch_prepare_model_arrays(shardeal_batch *batch);

/* At most once for a batch. */
shardeal_status shd_batch_set_absent(shardeal_batch *batch, shd_row_lookup *lookup,
                                     const shd_id *ids, int64_t count, shardeal_error *error);

shardeal_status shd_batch_check_place(const shardeal_batch *batch, int64_t place,
                                      shardeal_error *error);

static inline int64_t *shd_batch_words(const shardeal_batch *batch, int array) {
  return batch->arrays[array].data;
}

static inline int64_t shd_batch_count(const shardeal_batch *batch, int level, int64_t place) {
  if (level == SHARDEAL_PER_SAMPLE) return 1;
  return shd_batch_words(batch, batch->spec->levels[level].counts)[place];
}

/* The row at which a sample starts, markers included. */
static inline int64_t shd_batch_start(const shardeal_batch *batch, int level, int64_t place) {
  if (level == SHARDEAL_PER_SAMPLE) return place;
  const shd_level_form *form = &batch->spec->levels[level];
  return form->is_padded ? place * batch->extents[level] : shd_batch_words(batch, form->ptr)[place];
}

/* The padding of static shapes has no markers. */
static inline int64_t shd_batch_markers(const shardeal_batch *batch, int level, int64_t place) {
  bool has_none = level == SHARDEAL_PER_SAMPLE || shd_batch_words(batch, 0)[place] < 0;
  return has_none ? 0 : batch->spec->levels[level].markers;
}

/* In a field's array, the element (row, column) is at row x row_stride + column x column_stride. */
typedef struct shd_strides {
  int64_t row, column;
} shd_strides;

static inline shd_strides shd_batch_strides(const shardeal_batch *batch, int field) {
  const shardeal_field *delivered = &batch->spec->schema->fields[field];
  return batch->spec->fields[field].is_transposed
             ? (shd_strides){1, batch->extents[delivered->level]}
             : (shd_strides){delivered->row_elements, 1};
}

/* frame.c. Takes `rows` more into a level's extent. */
static inline int64_t shd_extend(const shd_level_form *form, int64_t extent, int64_t rows) {
  return form->is_padded ? (rows > extent ? rows : extent) : extent + rows;
}

/* Once the ids, the sample mask and the counts stand: works out `ptr`, the real rows and the
 * filler, and checks that the index fields' type can number the rows. */
shardeal_status shd_frame_batch(shardeal_batch *batch, shardeal_error *error);

/* Whether the batch has masks, markers, positions or padding, which shd_frame_sample writes for one
 * sample. A padding sample of static shapes is nothing but padding. */
bool shd_spec_has_gaps(const shardeal_spec *spec);
void shd_frame_sample(shardeal_batch *batch, int64_t place);

/* indices.c. Moves a column of index values between arrays of int64 or int32, adding `shift` to all
 * but -1. */
typedef struct shd_index_column {
  void *first;
  shardeal_type type;
  int64_t stride; /* elements */
} shd_index_column;

shd_index_column shd_batch_index_column(const shardeal_batch *batch, int field, int64_t row,
                                        int64_t column);
void shd_shift_indices(shd_index_column from, shd_index_column to, int64_t count, int64_t shift);

/* What a column's values in a batch have had added to their sample's own row numbers. */
int64_t shd_batch_index_shift(const shardeal_batch *batch, int field, int64_t column,
                              int64_t place);

/* Writes an index field of the sample at `place`, from the row `first_row` on. Its `values` are as
 * a record holds them. */
shardeal_status shd_place_indices(shardeal_batch *batch, int field, int64_t place,
                                  int64_t first_row, const char *values, shardeal_type held,
                                  int64_t rows, shardeal_error *error);
