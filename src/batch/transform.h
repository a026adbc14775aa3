/* The general way from a record's values to a batch's, for fields that are more than a copy. */
#ifndef SHD_TRANSFORM_H
#define SHD_TRANSFORM_H

#include "batch/batch.h"
#include "batch/recipe.h"

/* Writes a field's `rows` rows of the sample at `place`, which are at `values` in its record. */
shardeal_status shd_transform(const shd_recipe *recipe, int field, const char *values, int64_t rows,
                              shardeal_batch *batch, int64_t place, shardeal_error *error);

/* Moves a column of index values between arrays of int64 or int32, adding `shift` to all but -1. */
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

#endif
