/* Tables of each sample's rows, by id. The root keeps them, and they fill as views ask for their
 * samples. Those of other samples may still read 0. */
#pragma once

#include "dataset/scan.h"

#define SHD_UNCOUNTABLE (-1) /* in a table. It matters only to a view that has the sample */

/* The caller sets the first part, and zeroes the rest. The scan's view is that of its data set, or
 * the whole. */
typedef struct shd_counting {
  shd_member_scan scan; /* whose visitor writes the members' counts to shd_counts_of */
  const char *name;     /* of the entry in the cache */
  uint64_t key;         /* all that decides the counts, but for the source */
  int columns;

  const int32_t *table; /* a column after the other */
  bool has_uncountable; /* somewhere in the table */
  int32_t *piece;       /* while the scan runs */
  shd_view whole;
} shd_counting;

static inline int32_t *shd_counts_of(const shd_counting *counting, int64_t member) {
  return counting->piece + (member - counting->scan.members.first) * counting->columns;
}

/* Collective and agreed. Finds the table, with the counts of the scan's view in it, and closes the
 * scan. */
shardeal_status shd_count(shd_counting *counting, shardeal_status status, shardeal_error *error);

/* Collective and agreed. The same for a stored level, cropped to `most_rows` unless that is 0. */
shardeal_status shd_count_stored(shardeal_dataset *dataset, const shd_view *view, const char *level,
                                 int64_t most_rows, const int32_t **counts, shardeal_error *error);

/* Local, on any thread. For when a count has turned out wrong: no later call gets the data set's
 * tables, nor anything that the cache has about it. Adds that to the failure's message. */
shardeal_status shd_distrust_counts(const shardeal_dataset *dataset, shardeal_error *error);
