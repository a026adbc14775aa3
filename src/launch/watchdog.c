#include "watchdog.h"

#include <pthread.h>
#include <shardeal/collective.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 250000 };

/* It looks twice, because a job that was suspended as a whole wakes up overdue. */
static void *keep_watch(void *unused) {
  shardeal_error error;
  for (int overdue = 0; overdue < 2; overdue = shardeal_watch_check(&error) ? overdue + 1 : 0)
    usleep(PAUSE_MICROSECONDS);
  dprintf(STDERR_FILENO, "shardeal: %s\n", error.message);
  int has_ended;
  MPI_Finalized(&has_ended);
  if (!has_ended) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  _exit(EXIT_FAILURE);
  return unused;
}

void shl_start_watchdog(void) {
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks == 1) return;
  sigset_t all, before; /* the thread inherits the mask, and signals are for the program's own */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  if (pthread_create(&thread, NULL, keep_watch, NULL) == 0) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}
