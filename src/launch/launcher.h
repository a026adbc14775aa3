/* How this process was started, and the start of MPI that suits that. The program and the Python
 * extension share this. The library leaves both MPI_Init and the environment to its caller.
 *
 * A launcher's variables are inherited, so they also reach processes that are none of its ranks: a
 * command in a shell under srun, or a worker of torchrun. MPI_Init would die or hang on them. */
#pragma once

#include <shardeal/status.h>
#include <stdbool.h>

typedef struct shl_launch {
  long processes; /* that srun or mpirun started side by side; 1 without them, and in a shell */
  bool is_rank;   /* the launcher is known to expect this process in MPI_Init */
  bool is_alone;  /* it is known not to */
} shl_launch;

/* The number of processes that torchrun or its like has told of, in WORLD_SIZE; 0 for none. */
long shl_workers(void);
long shl_worker(void); /* this one's number among them, in RANK */

/* `workers` is the size of a job that this process is part of without MPI, or 0. */
shl_launch shl_find_launch(long workers);

/* MPI_Init_thread, as a job of one rank if the process is alone. Returns MPI's error code. */
int shl_start_mpi(shl_launch launch, int thread_level);

/* After MPI has started. An MPI that the launcher can't talk to may start each task as a job of its
 * own, without a word. This fails in such a task, unless RANK and WORLD_SIZE tell its share. */
shardeal_status shl_refuse_lone_task(shardeal_error *error);
