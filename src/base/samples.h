/* Checking samples that come as flat arrays. */
#pragma once

#include "base/schema.h"

/* Checks the pointers, the row counts and every index value. Messages number the samples from
 * `first_id`. */
shardeal_status shd_samples_check(const shardeal_schema *schema, const shardeal_samples *samples,
                                  shd_id first_id, shardeal_error *error);

/* The rows of one sample, and of all, on a level or on SHARDEAL_PER_SAMPLE. */
static inline int64_t shd_sample_rows(const shardeal_samples *samples, int level, int64_t sample) {
  return level == SHARDEAL_PER_SAMPLE ? 1 : samples->rows[level][sample];
}
int64_t shd_samples_rows(const shardeal_samples *samples, int level);

/* The sum of the samples' hashes, so that neither their order nor their division into runs counts.
 * It is for comparing ranks, and is never stored. */
uint64_t shd_samples_checksum(const shardeal_schema *schema, const shardeal_samples *samples);

/* The uncompressed bytes, offsets included, that a file takes for `count` samples with rows[level]
 * rows in all. */
int64_t shd_stored_bytes(const shardeal_schema *schema, int64_t count, const int64_t *rows);

/* The same as seeded orders count them; see shd_standing. It must never change. */
int64_t shd_weighed_bytes(const shardeal_schema *schema, int64_t count, const int64_t *rows);
