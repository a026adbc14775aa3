/* All that is known of launchers. One of the table starts the tasks of a job. A task may start
 * workers of its own, as torchrun does, and tells them their places in RANK and WORLD_SIZE. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/hash.h"

#include <limits.h>
#include <mpi.h>
#include <shardeal/place.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum family { ANY_MPI, NO_MPI, OF_OPEN_MPI, OF_MPICH } family;
#ifdef OPEN_MPI
#define OUR_FAMILY OF_OPEN_MPI
#else
#define OUR_FAMILY OF_MPICH
#endif

/* Its variables. `sign` is set in every task. */
typedef struct launcher {
  family serves;
  const char *sign, *rank, *ranks, *local_rank, *local_ranks, *hosts, *job[2];
} launcher;

/* Variables are inherited, so a launcher comes before those that it may run under. */
static const launcher LAUNCHERS[] = {
    {OF_OPEN_MPI, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", .job = {"PMIX_NAMESPACE"}},
    {OF_MPICH, "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
     "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE",
     .job = {"SLURM_JOB_ID", "PBS_JOBID"}},
    /* Hydra, of MPICH and Intel MPI */
    {OF_MPICH, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS",
     .job = {"SLURM_JOB_ID", "PBS_JOBID"}},
    /* submitit's local executor. Its other one runs srun. */
    {NO_MPI, "SUBMITIT_LOCAL_GLOBALID", "SUBMITIT_LOCAL_GLOBALID", "SUBMITIT_LOCAL_NTASKS",
     "SUBMITIT_LOCAL_LOCALID", "SUBMITIT_LOCAL_NTASKS", .job = {"SUBMITIT_LOCAL_JOB_ID"}},
    {ANY_MPI, "FLUX_JOB_SIZE", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID",
     .hosts = "FLUX_JOB_NNODES", .job = {"FLUX_JOB_ID"}},
    {ANY_MPI, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_NUM_NODES", .job = {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    /* Under PMIx, PALS doesn't tell the job's size. */
    {ANY_MPI, "PALS_RANKID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE",
     .job = {"PALS_APID"}},
    {ANY_MPI, "PMI_SIZE", "PMI_RANK", "PMI_SIZE", .job = {"PMI_JOBID"}},
};

static const char *text_in(const char *variable) {
  return variable ? getenv(variable) : NULL;
}

static int number_in(const char *variable, int fallback) {
  const char *text = text_in(variable);
  return text && *text ? (int)shd_clamp(strtoll(text, NULL, 10), -1, INT_MAX) : fallback;
}

static uint64_t hash_of(const char *first, const char *second) {
  return shd_hash_text(shd_hash_text(0, text_in(first)), text_in(second));
}

/* A number, or Slurm's list of one for each host, such as "4(x2),3". */
static int tasks_on_host(const launcher *by, int tasks) {
  const char *text = text_in(by->local_ranks);
  int hosts = number_in(by->hosts, 0);
  if (!text) return hosts > 0 ? (tasks - 1) / hosts + 1 : 1;
  char *end;
  for (int64_t host = number_in("SLURM_NODEID", 0);; text = end + 1) {
    int64_t count = strtoll(text, &end, 10);
    host -= strncmp(end, "(x", 2) == 0 ? shd_clamp(strtoll(end + 2, &end, 10), 1, INT_MAX) : 1;
    end += *end == ')';
    if (host < 0 || *end != ',') return (int)shd_clamp(count, 1, INT_MAX);
  }
}

/* With `srun --pty`, the first task leads a terminal's session, and a shell there gives each
 * command a process group of its own. The step's other tasks run no such command. */
static bool is_typed_in_a_step(void) {
  pid_t session = getsid(0);
  return getenv("SLURM_PTY_PORT") && session == number_in("SLURM_TASK_PID", 0) &&
         session != getpgrp();
}

/* Open MPI has started this process or its parent as a job of one rank, and may have left it the
 * variables of a daemon. */
static bool is_singleton(void) {
  const char *start = getenv("OMPI_MCA_ess");
  return start && strcmp(start, "singleton") == 0;
}

static bool serves_our_mpi(const launcher *by) {
  if (by->serves) return by->serves == OUR_FAMILY;
  return !is_singleton() && (getenv("PMIX_RANK") || getenv("PMI_SIZE") || getenv("PALS_RANKID") ||
                             getenv("I_MPI_PMI_LIBRARY"));
}

/* Intel MPI sets Hydra's sign by itself, in a process that Hydra hasn't started. */
static bool has_started_us(const launcher *by) {
  return getenv(by->sign) && (by->serves != OF_MPICH || getenv(by->rank) || getenv("PMI_PORT"));
}

/* What isn't told is -1 for a rank, and 0 for the ranks. */
static shardeal_place find_task(void) {
  const launcher *by = LAUNCHERS, *end = by + sizeof LAUNCHERS / sizeof *by;
  while (by < end && !has_started_us(by)) by++;
  shardeal_place lone = {0, 1, number_in("SLURM_LOCALID", -1), 1,
                         .is_alone = by < end || is_singleton() || getenv("SLURM_STEP_ID")};
  if (by == end) return lone;
  int tasks = number_in(by->ranks, 0);
  /* A lone task may be a shell, and a launcher serves each task's MPI_Init only once. */
  if (!by->serves && (tasks == 1 || is_typed_in_a_step())) return lone;
  bool is_rank = serves_our_mpi(by);
  /* Some of MPICH's kin reach Slurm without a variable, and the others start alone unharmed. */
  bool may_try = !by->serves && OUR_FAMILY == OF_MPICH;
  return (shardeal_place){number_in(by->rank, -1),
                          tasks,
                          number_in(by->local_rank, -1),
                          tasks_on_host(by, tasks),
                          tasks == 1 ? 0 : hash_of(by->job[0], by->job[1]),
                          is_rank,
                          !is_rank && !may_try};
}

static bool is_loopback(const char *address) {
  return address && (strcmp(address, "localhost") == 0 || strncmp(address, "127.", 4) == 0);
}

/* Workers that a task has started all inherit its numbers. */
static void place_on_host(const shardeal_place *task, int workers, shardeal_place *place) {
  int per_task = task->ranks > 0 ? (int)shd_max(workers / task->ranks, 1) : 1;
  int64_t count = (int64_t)task->local_ranks * per_task, first = task->local_rank;
  const char *master = getenv("MASTER_ADDR");
  if (first < 0 && task->ranks == 1 && is_loopback(master)) first = 0;
  if (first >= 0) first = first * per_task + shd_max(place->rank, 0) % per_task;
  place->local_rank = number_in("LOCAL_RANK", (int)shd_min(first, INT_MAX));
  bool may_span_hosts = master && !is_loopback(master) && number_in("SLURM_JOB_NUM_NODES", 0) != 1;
  if (task->ranks == 1 && may_span_hosts) count = (int64_t)place->local_rank + 1;
  place->local_ranks = (int)shd_clamp(number_in("LOCAL_WORLD_SIZE", (int)count), 1, INT_MAX);
}

/* Why the place can't be trusted, or NULL. `is_told`: it is not the task's. */
static const char *find_doubt(const shardeal_place *task, const shardeal_place *place,
                              bool is_told) {
  bool has_rank = getenv("RANK") && getenv("WORLD_SIZE");
  if (!is_told && task->ranks == 0 && (task->rank > 0 || task->local_ranks > 1))
    return "the launcher doesn't tell how many there are";
  if (place->rank < 0 || place->rank >= place->ranks) return "it has no number below their count";
  if (task->ranks <= 1 || getenv("TORCHELASTIC_RUN_ID")) return NULL;
  if (!is_told && number_in("WORLD_SIZE", 0) > task->ranks)
    return "WORLD_SIZE counts more than the launcher's tasks, and RANK is not set";
  if (!has_rank && place->ranks == 1) return "its framework has started as a job of one";
  if (has_rank && place->ranks == task->ranks && task->rank > 0 && number_in("RANK", 0) == 0)
    return "RANK is 0 in another task than the first, as if it was set before the launcher ran";
  return NULL;
}

shardeal_status shardeal_place_find(int rank, int ranks, shardeal_place *place,
                                    shardeal_error *error) {
  const shardeal_place task = *place = find_task();
  int workers = ranks > 0 ? ranks : number_in("WORLD_SIZE", 0);
  bool is_told = ranks > 0 || (workers > 0 && getenv("RANK"));
  place->ranks = is_told ? workers : (int)shd_max(task.ranks, 1);
  if (is_told) place->rank = ranks > 0 ? rank : number_in("RANK", -1);
  place_on_host(&task, workers, place);

  bool are_tasks = task.ranks ? workers <= task.ranks : place->local_ranks <= task.local_ranks;
  if (getenv("TORCHELASTIC_RUN_ID") || (is_told && !(task.is_rank && are_tasks))) {
    place->is_rank = false;
    place->is_alone = true;
  }
  if (getenv("WORLD_SIZE"))
    place->job = shd_hash(hash_of("TORCHELASTIC_RUN_ID", "MASTER_PORT"),
                          workers == task.ranks ? task.job : 0);

  const char *doubt = find_doubt(&task, place, is_told);
  if (!doubt) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_MPI,
                       "this process is one of several that MPI hasn't joined, and it can't tell "
                       "its share: %s. Give each its place in RANK and WORLD_SIZE; for separate "
                       "jobs, set RANK=0 WORLD_SIZE=1",
                       doubt);
}
