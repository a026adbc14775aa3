/* Who asks whom in the exchange. Any rank of a host can serve all of that host's shards, so a rank
 * needs one partner on each other host.
 *
 * A group falls into *rails*, as many as its smallest host has ranks, and each host deals its ranks
 * to them in turn. Partners are on the same rail, so each rail exchanges by itself. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Of one rank. Starts out zeroed. */
typedef struct shd_routes {
  int rail, rank, size; /* this rank's rail, its rank there, and the ranks there */
  int *servers;         /* by shard: the rank of the rail to ask; this one for its own host's */
  bool *partners;       /* by rank of the rail: whether either of the two asks the other */
} shd_routes;

/* For rank `own` of a group of `count`. Rank r is on the host whose lowest rank is hosts[r]; with
 * NULL each is a host of its own. */
shardeal_status shd_routes_init(shd_routes *routes, const int64_t *hosts, int count, int own,
                                shardeal_error *error);
void shd_routes_free(shd_routes *routes);
