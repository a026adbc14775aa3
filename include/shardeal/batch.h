/* A batch: named arrays, and facts about its step. Everything here is local, and needs no MPI. */
#ifndef SHARDEAL_BATCH_H
#define SHARDEAL_BATCH_H

#include <shardeal/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARDEAL_MAX_AXES (SHARDEAL_MAX_ROW_AXES + 3)
#define SHARDEAL_OPEN_AXIS (-1) /* in a spec: a length that differs from batch to batch */

/* What an array is for. B is the batch's size. */
typedef enum shardeal_role {
  SHARDEAL_ROLE_IDS = 0,      /* "ids": int64 [B]; -1 for the padding of static shapes */
  SHARDEAL_ROLE_FIELD = 1,    /* by field */
  SHARDEAL_ROLE_PTR = 2,      /* by level: int64 [B + 1], the running sum of the counts */
  SHARDEAL_ROLE_COUNTS = 3,   /* by level: int64 [B], each sample's rows, markers included */
  SHARDEAL_ROLE_OWNER = 4,    /* by level: int64 [rows], the place of each row's sample */
  SHARDEAL_ROLE_MASK = 5,     /* by level, or "sample": uint8, 1 for real */
  SHARDEAL_ROLE_COLUMNS = 6,  /* by field: int64, the columns drawn for the step, ascending */
  SHARDEAL_ROLE_POSITIONS = 7 /* by level: int64, each row's number in its sample; 0 for padding */
} shardeal_role;

typedef struct shardeal_array {
  const char *name;
  shardeal_role role;
  shardeal_type type;
  int ndim;
  int64_t shape[SHARDEAL_MAX_AXES];
  int row_axis; /* the axis that runs over rows: 1 for [k, E] indices and padded levels, else 0 */
  void *data;   /* C order, native byte order, aligned to 64 bytes. NULL in a spec */
} shardeal_array;

/* The arrays that each batch of a sampler holds. */
typedef struct shardeal_spec shardeal_spec;

SHARDEAL_API int shardeal_spec_array_count(const shardeal_spec *spec);
/* NULL for a number out of range. */
SHARDEAL_API const shardeal_array *shardeal_spec_array(const shardeal_spec *spec, int number);
/* The number of an array, or -1. */
SHARDEAL_API int shardeal_spec_find(const shardeal_spec *spec, shardeal_role role,
                                    const char *name);
/* The fields and levels as delivered: under their new names, in their new types and row shapes. */
SHARDEAL_API const shardeal_schema *shardeal_spec_schema(const shardeal_spec *spec);
/* The name of the part that a value of the field `source` stands for. NULL after the last, and for
 * data that was not joined. */
SHARDEAL_API const char *shardeal_spec_source_name(const shardeal_spec *spec, int number);
/* Whether the rows of a level are edges under max-neighbours. An edge (i, j) is then one that i
 * kept, and may lack its reverse, so a model must sum its message into i. */
SHARDEAL_API bool shardeal_spec_is_capped(const shardeal_spec *spec, const char *level);

/* A batch is counted by reference, and may outlive its sampler. */
typedef struct shardeal_batch shardeal_batch;

/* Safe on any thread. After the last release the batch's memory is reused. */
SHARDEAL_API shardeal_batch *shardeal_batch_retain(shardeal_batch *batch);
SHARDEAL_API void shardeal_batch_release(shardeal_batch *batch);

SHARDEAL_API const shardeal_spec *shardeal_batch_spec(const shardeal_batch *batch);

/* Arrays, or NULL where the batch has none such. The caller may change the values of fields that
 * are not index fields; the rest is the batch's structure, and read-only. */
SHARDEAL_API const shardeal_array *shardeal_batch_array(const shardeal_batch *batch, int number);
SHARDEAL_API const shardeal_array *shardeal_batch_field(const shardeal_batch *batch,
                                                        const char *field);
SHARDEAL_API const int64_t *shardeal_batch_ids(const shardeal_batch *batch);
SHARDEAL_API const int64_t *shardeal_batch_ptr(const shardeal_batch *batch, const char *level);
SHARDEAL_API const int64_t *shardeal_batch_counts(const shardeal_batch *batch, const char *level);
SHARDEAL_API const int64_t *shardeal_batch_owner(const shardeal_batch *batch, const char *level);
SHARDEAL_API const int64_t *shardeal_batch_positions(const shardeal_batch *batch,
                                                     const char *level);
SHARDEAL_API const uint8_t *shardeal_batch_mask(const shardeal_batch *batch, const char *level);

/* The one block of memory that holds all the arrays, so that one copy moves them to a device. */
SHARDEAL_API void *shardeal_batch_memory(const shardeal_batch *batch, size_t *bytes);

/* The length of `ids`. A sampler delivers the real samples first, then filler, then padding. */
SHARDEAL_API int64_t shardeal_batch_size(const shardeal_batch *batch);
SHARDEAL_API int64_t shardeal_batch_filler(const shardeal_batch *batch);

/* Rows of real samples on a level, without markers: in this batch, and in the step on all ranks.
 * The level "sample" counts the real samples themselves. -1 for a level that the batch lacks.
 * Under as-rank, the first call for a level's total counts that level in the data set, which the
 * batch keeps open. If that fails it gives -1, and a note of the data set has the cause. */
SHARDEAL_API int64_t shardeal_batch_rows(const shardeal_batch *batch, const char *level);
SHARDEAL_API int64_t shardeal_batch_total_rows(const shardeal_batch *batch, const char *level);

/* Own real samples x ranks / the step's real samples. The mean over ranks of weight x local mean
 * loss is the mean loss of the global batch. */
SHARDEAL_API double shardeal_batch_weight(const shardeal_batch *batch);

/* The same for a mean over a level's rows, such as a loss per atom. NaN for a level that it lacks.
 */
SHARDEAL_API double shardeal_batch_level_weight(const shardeal_batch *batch, const char *level);

SHARDEAL_API int64_t shardeal_batch_epoch(const shardeal_batch *batch);
SHARDEAL_API int64_t shardeal_batch_step(const shardeal_batch *batch); /* from 0 in each epoch */
SHARDEAL_API bool shardeal_batch_ends_epoch(const shardeal_batch *batch);

/* Attaches the caller's data. `release`, if not NULL, runs when the data is replaced, or with the
 * batch's last release, on that thread. */
SHARDEAL_API void shardeal_batch_attach(shardeal_batch *batch, void *data,
                                        void (*release)(void *data));
SHARDEAL_API void *shardeal_batch_attached(const shardeal_batch *batch);

#ifdef __cplusplus
}
#endif
#endif
