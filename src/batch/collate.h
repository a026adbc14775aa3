/* Collating: a share's records in, a batch out. It derives them first if need be.
 * It can't tell where a record lies. */
#pragma once

#include "batch/batch.h"
#include "batch/recipe.h"
#include "plan/planner.h"

/* Builds one batch at a time, on one calling thread and its OpenMP threads. */
typedef struct shd_collator shd_collator;

/* The recipe and the pool must outlive the collator. No call will name more threads. */
shardeal_status shd_collator_open(const shd_recipe *recipe, int threads, shd_pool *pool,
                                  shd_collator **collator, shardeal_error *error);
void shd_collator_close(shd_collator *collator);

/* Threads share a batch only as far as each gets this much of it. Less isn't worth their meeting.
 */
#define SHD_BYTES_PER_THREAD (SHD_MIB / 4)

/* Below this size, batches are better built side by side than each by all threads. Threads that
 * share a derived batch meet twice, and hand the derived samples to each other in between. */
static inline int64_t shd_side_by_side_bytes(const shd_delivered *delivered, int threads) {
  return threads * SHD_BYTES_PER_THREAD * (delivered->count ? 8 : 1);
}

/* SHARDEAL_ERROR_MISMATCH says that a sample's rows are not those that were counted. */
shardeal_status shd_collate(shd_collator *collator, const shd_share *share, int threads,
                            shardeal_batch **batch, shardeal_error *error);

/* mover.c */
typedef struct shd_mover shd_mover;

shardeal_status shd_mover_open(const shd_recipe *recipe, bool simd, shd_mover **mover,
                               shardeal_error *error);
void shd_mover_close(shd_mover *mover);

/* `byte_sums` are the running sums of the records' sizes, from 0. */
shardeal_status shd_move_samples(shd_mover *mover, const shd_share *share, const int64_t *byte_sums,
                                 int threads, shardeal_batch *batch, shardeal_error *error);
