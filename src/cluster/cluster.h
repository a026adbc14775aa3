/* How a job's ranks lie on hosts, and which of them hold a copy of the data together. */
#pragma once

#include "base/settings.h"
#include "cluster/team.h"

/* Starts out zeroed. */
typedef struct shd_cluster {
  shd_team job;
  shd_team machine; /* the ranks that could share memory */
  shd_team group;   /* the ranks that hold one copy; its rank r holds shard r */
  int hosts, group_number;
  int fewest_shards;  /* the ranks of the smallest group */
  bool shares_memory; /* false: each rank is a host of its own */
  int cores;          /* that this rank may run on */
  int core_sharers;   /* ranks that are bound to just those cores, this one included */
} shd_cluster;

/* Collective, like the functions of a team. `job` is open already. */
shardeal_status shd_cluster_open(shd_cluster *cluster, shardeal_status status,
                                 const shd_settings *settings, shardeal_error *error);
void shd_cluster_close(shd_cluster *cluster);

void shd_cluster_set_timeout(shd_cluster *cluster, double seconds);

/* Local. Only a job that reads samples needs a host for each copy; one that plans doesn't. */
shardeal_status shd_cluster_check_copies(const shd_cluster *cluster, const shd_settings *settings,
                                         shardeal_error *error);

/* The ranks of this rank's host. */
static inline int shd_cluster_sharers(const shd_cluster *cluster) {
  return cluster->shares_memory ? cluster->machine.size : 1;
}

/* The OpenMP threads that the settings, or else the environment, give this rank. */
int shd_cluster_threads(const shd_cluster *cluster, const shd_settings *settings);
