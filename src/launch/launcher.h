/* The start of MPI that suits this process's place. The program and the Python extension share
 * this. The library leaves both MPI_Init and the environment to its caller.
 *
 * A launcher's variables are inherited, so they also reach processes that are none of its ranks: a
 * command in a shell under srun, or a worker of torchrun. MPI_Init would die or hang on them. */
#pragma once

#include <shardeal/place.h>

/* MPI_Init_thread, as a job of one rank if the process is alone. Returns MPI's error code. */
int shl_start_mpi(const shardeal_place *place, int thread_level);
