#include "launcher.h"

#include <dlfcn.h>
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
                                        "FLUX_",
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
static const char *const OF_PMIX[] = {"PMIX_", NULL};
static const char *const SETTINGS[] = {
    "PMIX_MCA_", "OMPI_MCA_orte_tmpdir_base=", "OMPI_MCA_ess_singleton_", NULL};
static const char SESSION_FOLDER[] = "OMPI_MCA_orte_top_session_dir";

static bool begins_with_any(const char *entry, const char *const *beginnings) {
  for (; *beginnings; beginnings++)
    if (strncmp(entry, *beginnings, strlen(*beginnings)) == 0) return true;
  return false;
}

/* Takes these launchers' variables out of the environment. Returns them as a list that ends in
 * NULL, each as its name and its value with a zero between. Without memory they stay. */
static char **hide(const char *const *launchers) {
  size_t total = 0, count = 0;
  while (environ[total]) total++;
  char **hidden = calloc(total + 1, sizeof *hidden);
  for (size_t i = 0; hidden && i < total; i++) {
    bool is_launchers = begins_with_any(environ[i], launchers) &&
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
static bool name_own_folder(const shardeal_place *place) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
  if (place->is_rank || getenv("PMIX_RANK") || getenv(SESSION_FOLDER)) return false;
  if (!getenv("OMPI_MCA_ess_singleton_isolated")) return false;
  const char *base = getenv("OMPI_MCA_orte_tmpdir_base");
  if (!base) base = getenv("TMPDIR");
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/ompi.XXXXXX", base && *base ? base : "/tmp");
  return mkdtemp(folder) && setenv(SESSION_FOLDER, folder, 1) == 0;
#else
  (void)place;
  return false;
#endif
}

/* The library takes the tasks of a launcher that serves MPI for ranks, and counts no workers. */
static void own_up_to_workers(const shardeal_place *place) {
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  char count[16];
  snprintf(count, sizeof count, "%d", place->local_ranks);
  if (place->is_rank && ranks == 1 && place->local_ranks > 1) setenv("LOCAL_WORLD_SIZE", count, 0);
}

/* An MPICH that has only its own client for launchers, as PyPI's, aborts at the sight of PMIx. */
static bool may_know_pmix(void) {
#ifdef OPEN_MPI
  return true;
#else
  return dlsym(RTLD_DEFAULT, "PMIx_Init") || dlsym(RTLD_DEFAULT, "PMI2_Init") ||
         getenv("I_MPI_PMI_LIBRARY");
#endif
}

int shl_start_mpi(const shardeal_place *place, int thread_level) {
  char **hidden = place->is_alone ? hide(LAUNCHERS) : may_know_pmix() ? NULL : hide(OF_PMIX);
  bool has_own_folder = name_own_folder(place);
  int provided, code = MPI_Init_thread(NULL, NULL, thread_level, &provided);
  if (has_own_folder) unsetenv(SESSION_FOLDER);
  restore(hidden);
  if (code == MPI_SUCCESS) own_up_to_workers(place);
  return code;
}
