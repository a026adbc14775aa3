/* Collating: records in, a batch out. It can't tell where a record lies. */
#ifndef SHD_COLLATE_H
#define SHD_COLLATE_H

#include "batch/batch.h"
#include "batch/recipe.h"

/* One rank's samples of one step. */
typedef struct shd_parcel {
  int64_t count, filler; /* the filler comes last, and is part of the count */
  const int64_t *ids;
  const char *const *records;
  int64_t upcoming; /* how many more records follow, for later steps */
  uint64_t seed;    /* these three draw the columns */
  int64_t epoch, step;
} shd_parcel;

/* Builds one batch at a time, on one calling thread and its OpenMP threads. */
typedef struct shd_collator shd_collator;

/* The recipe must outlive the collator. */
shardeal_status shd_collator_open(const shd_recipe *recipe, const shd_settings *settings,
                                  shd_collator **collator, shardeal_error *error);
void shd_collator_close(shd_collator *collator);

/* Threads share a batch only as far as each gets this much of it. Less isn't worth their meeting.
 */
#define SHD_BYTES_PER_THREAD (SHD_MIB / 4)

shardeal_status shd_collate(shd_collator *collator, const shd_parcel *parcel, int threads,
                            shardeal_batch **batch, shardeal_error *error);

#endif
