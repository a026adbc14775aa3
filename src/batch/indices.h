/* Index fields in a batch, in any width and layout. */
#ifndef SHD_INDICES_H
#define SHD_INDICES_H

#include "batch/batch.h"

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

/* Writes an index field of the sample at `place`, from the row `first_row` on. Its `values` are as
 * a record holds them. */
shardeal_status shd_place_indices(shardeal_batch *batch, int field, int64_t place,
                                  int64_t first_row, const char *values, shardeal_type held,
                                  int64_t rows, shardeal_error *error);

#endif
