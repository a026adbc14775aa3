#include "base/thread.h"

#include <signal.h>

/* Signals are for the host program's threads, except those that a thread brings on itself. */
shardeal_status shd_start_thread(pthread_t *thread, void *(*body)(void *), void *context,
                                 shardeal_error *error) {
  sigset_t all, before;
  sigfillset(&all);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int code = pthread_create(thread, NULL, body, context);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return code ? shd_fail_errno(error, code, "can't start a background thread") : SHARDEAL_OK;
}
