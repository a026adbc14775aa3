/* A process's place in its job, as the launchers' environment variables tell it.
 *
 * Where a launcher has started several processes and MPI_COMM_WORLD has only one, they are workers.
 * Give each worker's samplers and results the option as-rank. docs/launching.md has the rules. */
#ifndef SHARDEAL_PLACE_H
#define SHARDEAL_PLACE_H

#include <shardeal/status.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_place {
  int rank, ranks; /* 0 and 1 without a launcher */
  int local_rank;  /* on this host; -1 if no launcher tells it */
  int local_ranks; /* on this host; the least that is certain, if no launcher tells it */
  uint64_t job;    /* the same in all of the job's processes, and seldom in another job's */
  bool is_rank;    /* a launcher expects this process in MPI_Init */
  bool is_alone;   /* none does, and MPI_Init might die or hang on the launchers' variables */
} shardeal_place;

/* Local, and needs no MPI. A caller whose framework knows its `rank` and `ranks` passes them, and
 * any other passes 0 for both. It fails if the process is one of several and can't tell which; the
 * rest of the place is filled in even then. */
SHARDEAL_CHECKED shardeal_status shardeal_place_find(int rank, int ranks, shardeal_place *place,
                                                     shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
