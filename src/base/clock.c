#include "base/clock.h"

#include <math.h>
#include <sched.h>
#include <time.h>

#define LONGEST_PAUSE 1e-3 /* seconds: often enough to keep MPI's transfers moving */

double shd_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double shd_pause_length(double waited, double eager) {
  return waited < eager ? 0 : fmin(waited / 8, LONGEST_PAUSE);
}

void shd_sleep(double seconds) {
  if (seconds <= 0) {
    sched_yield();
    return;
  }
  struct timespec pause = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
  nanosleep(&pause, NULL);
}
