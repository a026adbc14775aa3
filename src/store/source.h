/* A source is where a data set's samples come from: files, or the caller's memory. */
#ifndef SHD_SOURCE_H
#define SHD_SOURCE_H

#include "base/samples.h"
#include "cluster/team.h"
#include "hdf5/catalog.h"

/* Gets runs of samples in order, as flat arrays that hold the fields and levels of the schema that
 * was asked for. They are checked, and may be unaligned. */
typedef struct shd_visitor {
  shardeal_status (*visit)(void *context, int64_t first_id, const shardeal_samples *samples,
                           shardeal_error *error);
  void *context;
} shd_visitor;

#define SHD_MAX_SAMPLES ((int64_t)1 << 56)

typedef struct shd_source shd_source;

struct shd_source {
  shardeal_schema *catalog; /* all that it has, chosen or not */
  shd_extent extent;
  uint64_t fingerprint;

  /* Local. Visits this rank's share of the samples, with at most one field. The shares of the job's
   * ranks follow one another, and cover the data set. */
  shardeal_status (*scan)(shd_source *source, const shardeal_schema *wanted, shd_visitor visitor,
                          shardeal_error *error);
  void (*close)(shd_source *source);
};

/* The rows of each level of `schema`, a part of `catalog`, from those by the catalog's numbers. */
void shd_rows_by_name(const shardeal_schema *catalog, const int64_t *catalog_rows,
                      const shardeal_schema *schema, int64_t *rows);

/* Each sample's share of the stored bytes of `schema`, a part of the catalog. At least 1. */
int64_t shd_source_mean_bytes(const shd_source *source, const shardeal_schema *schema);

/* A fingerprint is a sum of hashes: of the size, of each level and field, and of each field's
 * values in a few probe samples. So it doesn't depend on who read what. Saved states hold it, and
 * it must never change: a release that learns a new element type has to leave such fields out of
 * it, and out of the block shuffle's defaults. */
#define SHD_PROBES 8
#define SHD_PROBE_BYTES 4096

/* Collective and agreed. Of each probe's sum of hashes, one rank passes it and the others 0. */
shardeal_status shd_source_sum_fingerprint(shd_team *job, shardeal_status status,
                                           shd_source *source, uint64_t sums[SHD_PROBES],
                                           shardeal_error *error);

/* `values` has the sample's first shd_probe_rows rows. */
uint64_t shd_probe_hash(int probe, const shardeal_field *field, int64_t rows, const void *values);
int64_t shd_probe_rows(const shardeal_field *field, int64_t rows);
int64_t shd_probe_id(const shd_source *source, int probe);

#endif
