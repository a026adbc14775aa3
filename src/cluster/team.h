/* A team: a private communicator, and the blocking collectives that keep errors collective.
 *
 * Each collective here takes the outcome of the caller's work so far, first agrees on it, and acts
 * only if all ranks succeeded. So a rank that failed still makes the call, and its buffers may then
 * be NULL. The agreement is where a silent rank shows, as a time-out that mentions `what`.
 * One that goes silent after it is for cluster/watch.h. */
#pragma once

#include "base/schema.h"
#include "base/settings.h"
#include "cluster/lock.h"

#include <mpi.h>
#include <shardeal/options.h>

/* Starts out zeroed. */
typedef struct shd_team {
  MPI_Comm comm;
  int rank, size; /* size is 0 unless the team is open */
  int job_rank;   /* in the caller's communicator: the one that messages name */
  int job_size;
  bool is_borrowed;    /* the communicator stays the caller's */
  bool is_thread_safe; /* MPI runs at MPI_THREAD_MULTIPLE, on all ranks once they have agreed */
  double timeout;      /* seconds */
  bool timed_out; /* MPI still owns some of our memory, and nothing collective works any more */
  struct shd_roll *roll;
  shd_claim claim; /* on a borrowed communicator */
} shd_team;

/* Opens a team on a duplicate of the caller's communicator. */
shardeal_status shd_team_open(MPI_Comm comm, double timeout, shd_team *team, shardeal_error *error);

/* Local. Opens a team on the caller's communicator itself, once no other thread has one. Even
 * after a failure it can agree. The team must not be copied. */
shardeal_status shd_team_borrow(MPI_Comm comm, double timeout, shd_team *team,
                                shardeal_error *error);

#define SHD_NO_PART (-1)    /* a colour that leaves `part` closed */
#define SHD_BY_MACHINE (-2) /* the colour of the ranks that could share memory */

/* Opens a team of the ranks with the same colour, in their order. */
shardeal_status shd_team_split(shd_team *team, shardeal_status status, int colour, shd_team *part,
                               shardeal_error *error);

void shd_team_close(shd_team *team);

/* Every rank returns the failure of the lowest rank that failed, or SHARDEAL_OK. */
shardeal_status shd_agree(shd_team *team, shardeal_status status, const char *what,
                          shardeal_error *error);

/* The first half of an agreement, in two calls so that other work can go on in between: finds the
 * lowest rank that raises its hand, or the team's size if none does, and whether all ranks
 * say that they are done. */
shardeal_status shd_roll_call_begin(shd_team *team, bool raised, bool is_done,
                                    shardeal_error *error);
shardeal_status shd_roll_call_end(shd_team *team, const char *what, int *first, bool *are_done,
                                  shardeal_error *error);

/* Fails with "WHAT differs between ranks" unless all ranks pass the same hash. */
shardeal_status shd_match(shd_team *team, shardeal_status status, const char *what, uint64_t hash,
                          shardeal_error *error);

/* The same for the options that concern a data set, or a sampler; the message names the option. */
shardeal_status shd_match_options(shd_team *team, shardeal_status status,
                                  const shardeal_options *options, bool of_dataset,
                                  shardeal_error *error);

/* Fails if several ranks all pass the same shd_samples_checksum, other than the 0 of no samples. */
shardeal_status shd_refuse_same_samples(shd_team *team, shardeal_status status, uint64_t checksum,
                                        shardeal_error *error);

/* Counts may pass INT_MAX. The words of a reduction have 64 bits. */
shardeal_status shd_broadcast(shd_team *team, shardeal_status status, const char *what, void *data,
                              int64_t bytes, int root, shardeal_error *error);
shardeal_status shd_reduce(shd_team *team, shardeal_status status, const char *what, void *words,
                           MPI_Datatype type, int64_t count, MPI_Op op, shardeal_error *error);

static inline shardeal_status shd_allreduce(shd_team *team, shardeal_status status,
                                            const char *what, int64_t *words, int64_t count,
                                            MPI_Op op, shardeal_error *error) {
  return shd_reduce(team, status, what, words, MPI_INT64_T, count, op, error);
}

/* Every rank gives `count` words, and `all` gets them in rank order. */
shardeal_status shd_allgather(shd_team *team, shardeal_status status, const char *what,
                              const int64_t *mine, int count, int64_t *all, shardeal_error *error);

/* Waits until this thread has the turn of cluster/lock.h on all ranks at once, and says whether it
 * has to end it. A team of one needs none, and after a time-out the next agreement fails. */
bool shd_team_take_turn(shd_team *team);

/* Turns the result of an MPI call into a status. */
shardeal_status shd_mpi(int code, shardeal_error *error);

/* The same around MPI calls that wait for no other rank, with the lock if MPI needs it. */
void shd_mpi_enter(const shd_team *team);
shardeal_status shd_mpi_leave(const shd_team *team, int code, shardeal_error *error);

/* Marks the team as timed out, and says what was awaited. */
shardeal_status shd_time_out(shd_team *team, const char *what, shardeal_error *error);

/* Starts the message of a failure with this rank's number, if it names none and the job has
 * several ranks. */
void shd_sign(const shd_team *team, shardeal_status status, shardeal_error *error);

/* schemas.c. A schema as one run of bytes, for a process of the same build. Rebuilding changes
 * those bytes. Destroy the copy also after a failure. */
char *shd_schema_flatten(const shardeal_schema *schema, int64_t *bytes, shardeal_status *status,
                         shardeal_error *error);
shardeal_status shd_schema_rebuild(void *flat, shardeal_schema **copy, shardeal_error *error);

/* Collective and agreed. Every rank gets its own copy of the root's `schema`. The
 * others' is not read. Destroy the copy also after a failure. */
shardeal_status shd_broadcast_schema(shd_team *team, shardeal_status status, const char *what,
                                     const shardeal_schema *schema, int root,
                                     shardeal_schema **copy, shardeal_error *error);
