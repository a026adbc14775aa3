/* Merging the ranks' sorted entries into one file.
 *
 * It goes in rounds. In each, the ranks read ahead in their sorters, agree on a range of ids whose
 * entries are then all in memory, and cut it evenly. Rank r receives part r, sorts it and appends
 * it. If a part would be too large, the range is halved. */
#pragma once

#include "base/record.h"
#include "cluster/team.h"
#include "results/sorter.h"

#include <shardeal/writer.h>

/* An id has two keys. An empty entry under the first says that the id is expected, which is how a
 * view is compared with the results without a table of either. The second holds its record. */
static inline int64_t shd_expected_key(shd_id id) {
  return 2 * id;
}

static inline int64_t shd_result_key(shd_id id) {
  return 2 * id + 1;
}

/* Counts of ids. */
typedef struct shd_attendance {
  int64_t came, expected, both;
} shd_attendance;

/* Collective and agreed. Appends the records of all ranks' finished sorters by rising id, about
 * `round_bytes` from each rank at a time. */
shardeal_status shd_merge(shd_team *team, shardeal_status status, shd_sorter *sorter,
                          const shd_layout *layout, int64_t round_bytes, shardeal_writer *writer,
                          shd_attendance *attendance, shardeal_error *error);
