/* A source is where a data set's samples come from: files, or the ranks' memory. It gives its
 * schema, its parts, and ranges of samples. Nothing above it can tell which kind it has. */
#pragma once

#include "base/samples.h"
#include "cluster/team.h"
#include "hdf5/catalog.h"
#include "hdf5/place.h"

#define SHD_MAX_SAMPLES ((int64_t)1 << 56)

/* The ids from `first` up to, but not including, `end`. */
typedef struct shd_range {
  shd_id first, end;
} shd_range;

/* Gets runs of samples as flat arrays that hold the fields and levels of the schema that was asked
 * for. They are checked, and may be unaligned. With no fields they are just row counts. */
typedef struct shd_visitor {
  shardeal_status (*visit)(void *context, shd_id first_id, const shardeal_samples *samples,
                           shardeal_error *error);
  void *context;
} shd_visitor;

/* A source that one thread of one rank has open. All of it is local. */
typedef struct shd_reading shd_reading;
struct shd_reading {
  /* Visits the ranges in turn, each in order and a bounded run at a time. Many small ones cost less
   * in one call, and least if they ascend. */
  shardeal_status (*read)(shd_reading *reading, const shd_range *ranges, int64_t count,
                          shd_visitor visitor, shardeal_error *error);
  /* Says that the range will be read soon. It doesn't wait, and can't fail. */
  void (*announce)(shd_reading *reading, shd_range range);
  /* About how many samples' worth a read inflates beyond what it asks for. */
  int64_t (*grain)(shd_reading *reading);
  void (*close)(shd_reading *reading);
  int64_t bytes_read;
};

/* The ways in which a saved state may have known its data set. */
enum { SHD_AS_OPENED, SHD_AS_STORED, SHD_AS_DECODED, SHD_FINGERPRINTS };

/* Tells data apart that has the same fingerprint. It holds nothing but words. */
typedef struct shd_digest {
  uint64_t values;     /* of runs of samples that are spread evenly, however files divide them */
  uint64_t files;      /* of a sample in each file */
  uint64_t file_sizes; /* in any order. `files` can be compared where this is the same */
} shd_digest;

/* It never changes once it is open. `wanted` is a part of the catalog, and outlives its use. */
typedef struct shd_source shd_source;
struct shd_source {
  shardeal_schema *catalog; /* all that it has, chosen or not */
  shd_extent extent;
  uint64_t fingerprints[SHD_FINGERPRINTS];
  /* A hash of all that decides its values: which files, their sizes and times of change, and how
   * they are decoded and joined. Processes that see the same files get the same; a host with its
   * own copies doesn't. 0 if there are arrays in it. */
  uint64_t identity;
  int64_t slab_bytes; /* of one run that a visitor gets, unless a single sample is larger */
  int part_count;     /* files, for example */
  char **part_names;
  shd_id *part_starts;      /* part_count + 1 */
  const shd_source **inner; /* by part, if the parts are sources themselves */

  /* Local. NULL if a rank can't read any range by itself. */
  shardeal_status (*start_reading)(const shd_source *source, const shardeal_schema *wanted,
                                   shd_reading **reading, shardeal_error *error);
  /* Local, and the same on all ranks, for a source with start_reading. Only a direct reading may be
   * used beside a host program that calls HDF5. */
  shardeal_status (*find_access)(const shd_source *source, const shardeal_schema *wanted,
                                 shd_access *access, shardeal_error *error);
  /* Collective; the result is this rank's own. Rank r visits the ids bounds[r] .. bounds[r + 1],
   * with the runs in any order. */
  shardeal_status (*read_together)(const shd_source *source, shd_team *team, const shd_id *bounds,
                                   const shardeal_schema *wanted, shd_visitor visitor,
                                   shardeal_error *error);
  /* Local. Where a shard starts, if `shards` of them are to hold about the same bytes. The local
   * shuffle's order rests on this, so it must never change. */
  shardeal_status (*find_shard)(const shd_source *source, const shardeal_schema *wanted, int shard,
                                int shards, shd_id *start, shardeal_error *error);
  /* Collective and agreed. Reads about so many bytes. */
  shardeal_status (*digest)(const shd_source *source, shd_team *team, int64_t bytes,
                            shd_digest *digest, shardeal_error *error);
  /* Frees what the kind has added. */
  void (*close)(shd_source *source);
};

/* Local. Allocates a source of `size` bytes that starts with `kind`, with room for its parts. */
void *shd_source_create(const shd_source *kind, size_t size, int part_count,
                        shardeal_status *status, shardeal_error *error);
void shd_source_close(shd_source *source);

/* As read_together, but in order, and for a pass that reads little of each sample. */
shardeal_status shd_source_read(const shd_source *source, shd_team *team, const shd_id *bounds,
                                const shardeal_schema *wanted, shd_visitor visitor,
                                shardeal_error *error);

/* The rows of each level of `schema`, a part of `catalog`, from those by the catalog's numbers. */
void shd_rows_by_name(const shardeal_schema *catalog, const int64_t *catalog_rows,
                      const shardeal_schema *schema, int64_t *rows);

/* The stored bytes of `schema`, a part of the catalog, in the mean sample. At least 1. */
int64_t shd_source_mean_bytes(const shd_source *source, const shardeal_schema *schema);

/* Reading through a gap of so many samples costs less than another range. */
static inline int64_t shd_cheap_gap(const shd_source *source, const shardeal_schema *wanted,
                                    shd_access access) {
  return (access == SHD_DIRECT ? 8192 : 65536) / shd_source_mean_bytes(source, wanted);
}
