#include "cluster/watch.h"

#include "base/clock.h"

#include <pthread.h>
#include <shardeal/collective.h>
#include <stdatomic.h>

typedef struct watch {
  int depth, job_rank;
  double timeout, since;
  struct watch *next;
} watch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static watch *watches; /* of the threads that are inside */
static _Thread_local watch own;
static atomic_bool has_timed_out;

void shd_watch_begin(int job_rank, double timeout) {
  pthread_mutex_lock(&lock);
  if (own.depth++ == 0) {
    own = (watch){1, job_rank, timeout, shd_now(), watches};
    watches = &own;
  }
  pthread_mutex_unlock(&lock);
}

void shd_watch_renew(void) {
  if (own.depth == 0) return;
  pthread_mutex_lock(&lock);
  own.since = shd_now();
  pthread_mutex_unlock(&lock);
}

void shardeal_watch_end(void) {
  pthread_mutex_lock(&lock);
  if (--own.depth == 0) {
    watch **link = &watches;
    while (*link != &own) link = &(*link)->next;
    *link = own.next;
  }
  pthread_mutex_unlock(&lock);
}

static shardeal_status describe(int job_rank, double timeout, const char *what,
                                shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_TIMEOUT,
                       "rank %d: timed out after %g s of waiting for the other ranks (%s); a rank "
                       "is stuck or gone, so abort the job, or raise the option timeout",
                       job_rank, timeout, what);
}

shardeal_status shardeal_watch_check(shardeal_error *error) {
  pthread_mutex_lock(&lock);
  const watch *late = watches;
  while (late && shd_now() - late->since <= late->timeout) late = late->next;
  shardeal_status status =
      late ? describe(late->job_rank, late->timeout, "inside MPI or HDF5", error) : SHARDEAL_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

shardeal_status shd_fail_silence(int job_rank, double timeout, const char *what,
                                 shardeal_error *error) {
  atomic_store(&has_timed_out, true);
  return describe(job_rank, timeout, what, error);
}

bool shardeal_has_timed_out(void) {
  return atomic_load(&has_timed_out);
}
