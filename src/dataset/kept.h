/* A pass whose result is kept in the cache, and which workers share.
 *
 * The ranks of a job make a pass together. A job of one rank may be one of several workers, so it
 * cuts the pass into pieces, and takes those from the cache that another process has made. */
#pragma once

#include "dataset/scan.h"

typedef struct shd_kept_pass {
  const char *name;            /* of the entry */
  uint64_t key;                /* all that decides the result, but for the source and the members */
  const shd_member_scan *scan; /* what the pass reads. It need not be open */
  shd_region result;           /* zeroed. It is a table, or each rank's own memory */

  /* Collective and agreed. Works out the result of some members. It is not called if the cache has
   * them. Every rank gets all of the result, unless that has `member_bytes`. */
  shardeal_status (*make)(void *context, shd_range members, void *result, shardeal_error *error);
  void *context;

  /* A pass has pieces only with one of these. Either the result has so many bytes for each member,
   * which the rank that visits it writes, or the pieces' results are merged in their order. */
  int64_t member_bytes;
  void (*merge)(void *context, void *into, const void *piece);
} shd_kept_pass;

/* Collective and agreed. Fills in the result. Data from arrays is not kept, nor is a tiny pass. */
shardeal_status shd_kept_pass_make(const shd_kept_pass *pass, shardeal_status status,
                                   shardeal_error *error);

/* For a key: folds in what decides the values of a field, which may be zeroed. */
uint64_t shd_hash_whereabouts(uint64_t hash, const shardeal_dataset *dataset,
                              const shd_whereabouts *found);
