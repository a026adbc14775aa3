#include "launcher.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The beginnings of the variables by which an MPI finds its launcher, and of those among them that
 * are the user's own settings. */
static const char *const LAUNCHERS[] = {"SLURM_",
                                        "PMI_",
                                        "PMIX_",
                                        "PALS_",
                                        "I_MPI_PMI_LIBRARY=",
                                        "ORTE_",
                                        "OMPI_COMM_",
                                        "OMPI_APP_",
                                        "OMPI_NUM_APP_",
                                        "OMPI_FIRST_RANKS=",
                                        "OMPI_MCA_orte_",
                                        "OMPI_MCA_ess",
                                        "OMPI_MCA_pmix=",
                                        NULL};
static const char *const SETTINGS[] = {
    "PMIX_MCA_", "OMPI_MCA_orte_tmpdir_base=", "OMPI_MCA_ess_singleton_", NULL};
static const char SESSION_FOLDER[] = "OMPI_MCA_orte_top_session_dir";

static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : 0;
}

long shl_workers(void) {
  return getenv("RANK") ? number_in("WORLD_SIZE") : 0;
}

long shl_worker(void) {
  return number_in("RANK");
}

/* Open MPI's, MVAPICH's, or Hydra, which MPICH and Intel use. */
static long mpirun_processes(void) {
  long count = number_in("OMPI_COMM_WORLD_SIZE");
  if (!count) count = number_in("MV2_COMM_WORLD_SIZE");
  return count || !getenv("MPI_LOCALNRANKS") ? count : number_in("PMI_SIZE");
}

/* With `srun --pty`, the first task leads a terminal's session, and a shell there gives each
 * command a process group of its own. The step's other tasks run no such command. */
static bool is_typed_in_a_step(void) {
  pid_t session = getsid(0);
  return getenv("SLURM_PTY_PORT") && session == number_in("SLURM_TASK_PID") && session != getpgrp();
}

static shl_launch find_launcher(void) {
  long count = mpirun_processes();
  if (count) return (shl_launch){count, .is_rank = true};
  if (is_typed_in_a_step()) return (shl_launch){1, .is_alone = true};
  count = number_in("PMI_SIZE");
  bool is_served = count || getenv("PMIX_RANK") || getenv("I_MPI_PMI_LIBRARY");
  if (!count) count = number_in("SLURM_STEP_NUM_TASKS");
  if (count > 1) return (shl_launch){count, .is_rank = is_served};
  /* A lone task may be a shell, and a launcher serves each task's MPI_Init only once. The same
   * goes for the daemon that Open MPI starts for a lone process, whose child this may be. */
  const char *start = getenv("OMPI_MCA_ess");
  return (shl_launch){1, .is_alone =
                             getenv("SLURM_STEP_ID") || (start && !strcmp(start, "singleton"))};
}

shl_launch shl_find_launch(long workers) {
  shl_launch launch = find_launcher();
  bool are_its_ranks = launch.is_rank && workers <= launch.processes;
  if (getenv("TORCHELASTIC_RUN_ID") || (workers && !are_its_ranks))
    return (shl_launch){launch.processes, .is_alone = true};
  return launch;
}

static bool begins_with_any(const char *entry, const char *const *beginnings) {
  for (; *beginnings; beginnings++)
    if (strncmp(entry, *beginnings, strlen(*beginnings)) == 0) return true;
  return false;
}

/* Takes the launchers' variables out of the environment. Returns them as a list that ends in NULL,
 * each as its name and its value with a zero between. Without memory they stay. */
static char **hide_launchers(void) {
  size_t total = 0, count = 0;
  while (environ[total]) total++;
  char **hidden = calloc(total + 1, sizeof *hidden);
  for (size_t i = 0; hidden && i < total; i++) {
    bool is_launchers = begins_with_any(environ[i], LAUNCHERS) &&
                        !begins_with_any(environ[i], SETTINGS) && strchr(environ[i], '=');
    char *copy = is_launchers ? strdup(environ[i]) : NULL;
    if (!copy) continue;
    copy[strcspn(copy, "=")] = '\0';
    hidden[count++] = copy;
  }
  for (size_t i = 0; i < count; i++) unsetenv(hidden[i]);
  return hidden;
}

/* The library reads Slurm's limits later, and the caller may run srun. */
static void restore(char **hidden) {
  for (size_t i = 0; hidden && hidden[i]; i++) {
    setenv(hidden[i], hidden[i] + strlen(hidden[i]) + 1, 1);
    free(hidden[i]);
  }
  free(hidden);
}

/* Without their daemon, Open MPI 4's lone processes all have the same session folder, and one that
 * ends removes it under one that starts. So this one gets a folder of its own, which MPI_Finalize
 * removes. Says whether it did. */
static bool name_own_folder(shl_launch launch) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
  if (launch.is_rank || getenv("PMIX_RANK") || getenv(SESSION_FOLDER)) return false;
  if (!getenv("OMPI_MCA_ess_singleton_isolated")) return false;
  const char *base = getenv("OMPI_MCA_orte_tmpdir_base");
  if (!base) base = getenv("TMPDIR");
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/ompi.XXXXXX", base && *base ? base : "/tmp");
  return mkdtemp(folder) && setenv(SESSION_FOLDER, folder, 1) == 0;
#else
  (void)launch;
  return false;
#endif
}

int shl_start_mpi(shl_launch launch, int thread_level) {
  char **hidden = launch.is_alone ? hide_launchers() : NULL;
  bool has_own_folder = name_own_folder(launch);
  int provided, code = MPI_Init_thread(NULL, NULL, thread_level, &provided);
  if (has_own_folder) unsetenv(SESSION_FOLDER);
  restore(hidden);
  return code;
}

shardeal_status shl_refuse_lone_task(shardeal_error *error) {
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  long tasks = ranks > 1 || shl_workers() ? 1 : find_launcher().processes;
  if (tasks <= 1) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_MPI,
                       "%ld processes were launched, but each runs as a job of its own and would "
                       "take all the samples; use srun --mpi=pmix, or the launcher of the MPI that "
                       "shardeal was built with. Without MPI, give each its place in RANK and "
                       "WORLD_SIZE; for separate jobs, set RANK=0 WORLD_SIZE=1",
                       tasks);
}
