/* The process's lock on what is not thread-safe: HDF5, and an MPI below MPI_THREAD_MULTIPLE. It is
 * global, because the state that it guards is global too.
 *
 * A thread must not wait for other ranks while it holds the lock, since their threads may hold
 * theirs for another purpose and wait for this rank. So collective work takes the *turn* as well,
 * on all its ranks or on none: see shd_team_take_turn. A thread may take either of them again. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

void shd_lock(void);
void shd_unlock(void);

/* Never waits. Says whether this thread has the turn now. */
bool shd_try_turn(void);
bool shd_has_turn(void);
void shd_end_turn(void);

/* MPI lets one thread at a time make collectives on a communicator. Claiming one waits for that. */
typedef struct shd_claim {
  MPI_Comm comm;
  struct shd_claim *next;
} shd_claim;

void shd_claim_communicator(shd_claim *claim, MPI_Comm comm);
void shd_release_communicator(shd_claim *claim);
