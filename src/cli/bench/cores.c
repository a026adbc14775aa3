#include "cores.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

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

void bench_cores_find(MPI_Comm comm, bench_cores *cores) {
  MPI_Comm host;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) CPU_ZERO(&allowed);
  cores->bound = CPU_COUNT(&allowed);
  MPI_Allreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, host);
  cores->count = 0;
  list_cpus(&allowed, true, cores);
  list_cpus(&allowed, false, cores);

  /* Hosts start at different CPUs, because containers on one machine are hosts too. */
  int first_rank, place;
  MPI_Comm_rank(comm, &first_rank);
  MPI_Comm_rank(host, &place);
  MPI_Bcast(&first_rank, 1, MPI_INT, 0, host);
  cores->own = cores->count ? (first_rank + place) % cores->count : 0;
  cores->hosts = place == 0;
  MPI_Allreduce(MPI_IN_PLACE, &cores->hosts, 1, MPI_INT, MPI_SUM, comm);
  MPI_Comm_free(&host);
}

void bench_pin(const bench_cores *cores, int count) {
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (int i = 0; i < count && i < cores->count; i++)
    CPU_SET((size_t)cores->cpus[(cores->own + i) % cores->count], &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen); /* if refused, the launcher's binding stays */
}
