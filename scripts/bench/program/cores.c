#include "cores.h"

#include "import/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where a rank runs. It travels as words. */
typedef struct seat {
  char host[MPI_MAX_PROCESSOR_NAME];
  cpu_set_t allowed;
} seat;

static bool is_first_of_its_core(size_t cpu) {
  char text[96];
  snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu);
  FILE *file = fopen(text, "r");
  if (!file) return true;
  bool is_first = !fgets(text, sizeof text, file) || strtoul(text, NULL, 10) == cpu;
  fclose(file);
  return is_first;
}

static void list_cpus(const cpu_set_t *allowed, bool first_of_core, bench_cores *cores) {
  for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, allowed) && is_first_of_its_core(cpu) == first_of_core)
      cores->cpus[cores->count++] = (int)cpu;
}

static int first_on_host(const seat *seats, int rank) {
  int first = 0;
  while (strcmp(seats[first].host, seats[rank].host) != 0) first++;
  return first;
}

static void take_seats(const cli_call *call, const seat *seats, bench_cores *cores) {
  int own_first = first_on_host(seats, call->rank), place = 0;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  *cores = (bench_cores){.bound = CPU_COUNT(&seats[0].allowed)};
  for (int rank = 0; rank < call->ranks; rank++) {
    int first = first_on_host(seats, rank);
    cores->hosts += first == rank;
    if (first != own_first) continue;
    CPU_OR(&allowed, &allowed, &seats[rank].allowed);
    place += rank < call->rank;
  }
  list_cpus(&allowed, true, cores);
  list_cpus(&allowed, false, cores);
  /* Hosts start at different CPUs, because containers on one machine are hosts too. */
  cores->own = cores->count ? (own_first + place) % cores->count : 0;
}

shardeal_status bench_cores_find(const cli_call *call, bench_cores *cores, shardeal_error *error) {
  seat own = {0};
  MPI_Get_processor_name(own.host, &(int){0});
  if (sched_getaffinity(0, sizeof own.allowed, &own.allowed) != 0) CPU_ZERO(&own.allowed);
  shardeal_status status = SHARDEAL_OK;
  seat *seats = import_allocate(call->ranks, sizeof *seats, &status, error);
  status = shardeal_gather(call->comm, status, (const int64_t *)&own, sizeof own / sizeof(int64_t),
                           (int64_t *)seats, call->options, error);
  if (!status && seats) take_seats(call, seats, cores);
  free(seats);
  return status;
}

void bench_pin(const bench_cores *cores, int count) {
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (int i = 0; i < count && i < cores->count; i++)
    CPU_SET((size_t)cores->cpus[(cores->own + i) % cores->count], &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen); /* if refused, the launcher's binding stays */
}
