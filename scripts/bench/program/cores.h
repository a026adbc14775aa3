/* Pinning, so that "one core" and "two cores" mean the same under any launcher. */
#pragma once

#include "command.h"

#include <sched.h>

typedef struct bench_cores {
  int hosts;
  int cpus[CPU_SETSIZE]; /* that the host's ranks may use: one of each core, then their siblings */
  int count;
  int bound; /* how many of them the launcher gave rank 0. OpenMP goes by that for good */
  int own;   /* this rank's place in `cpus` */
} bench_cores;

/* Collective. */
shardeal_status bench_cores_find(const cli_call *call, bench_cores *cores, shardeal_error *error);

/* Keeps this thread, and those that it starts, on `count` CPUs from this rank's own on. */
void bench_pin(const bench_cores *cores, int count);
