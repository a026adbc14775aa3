/* A fingerprint is a sum of hashes: of the size, of each level and field, and of each field's
 * values in a few probe samples. So it doesn't depend on who read what. Saved states hold it, and
 * it must never change: a release that learns a new element type has to leave such fields out of
 * it, and out of the block shuffle's defaults. */
#pragma once

#include "source/source.h"

#define SHD_PROBES 8
#define SHD_PROBE_BYTES 4096

/* Collective and agreed. Of each probe's sum of hashes, one rank passes it and the others 0. */
shardeal_status shd_sum_fingerprint(shd_team *job, shardeal_status status, const shd_source *source,
                                    uint64_t sums[SHD_PROBES], uint64_t *fingerprint,
                                    shardeal_error *error);

/* `values` has the sample's first shd_probe_rows rows. */
uint64_t shd_probe_hash(int probe, const shardeal_field *field, int64_t rows, const void *values);
int64_t shd_probe_rows(const shardeal_field *field, int64_t rows);
shd_id shd_probe_id(const shd_source *source, int probe);

/* A digest's values are the sum of the hashes of each field in the samples of some runs. Saved
 * states hold that too. */
#define SHD_DIGEST_RUNS 32
#define SHD_DIGEST_BYTES (8 * SHD_MIB)

shd_range shd_digest_run(const shd_source *source, int64_t bytes, int run);
uint64_t shd_digest_hash(shd_id id, const shardeal_field *field, int64_t rows, const void *values);

/* Rows that are larger are left out. */
#define SHD_LARGEST_PROBED_ROW (16 * SHD_MIB)
