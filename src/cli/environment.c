#include "environment.h"

#include <stddef.h>

const cli_variable cli_variables[] = {
    {"OMP_NUM_THREADS, SLURM_CPUS_PER_TASK",
     "the default of the option threads; the first that is set counts"},
    {"SLURM_MEM_PER_NODE, SLURM_MEM_PER_CPU, SLURM_CPUS_ON_NODE",
     "Slurm's memory limit, which the data must fit in"},
    {"LOCAL_WORLD_SIZE", "torchrun's workers on this host, which share its memory"},
    {"HDF5_PLUGIN_PATH", "folders with HDF5's filters, for files compressed with zstd or blosc"},
    {"HDF5_VDS_PREFIX", "folders with the sources of virtual arrays"},
    {"SHARDEAL_CACHE, XDG_CACHE_HOME, HOME",
     "the cache's folder, or off; by default shardeal in XDG_CACHE_HOME, or in HOME/.cache"},
    {"SHARDEAL_PYTHON", "the Python that the command starts for the formats that Python reads; by "
                        "default python3 from PATH"},
    {"TERM", "unset or dumb: no progress bar is drawn in place"},
    {"RANK, WORLD_SIZE, TORCHELASTIC_RUN_ID",
     "this is a worker of torchrun or the like, and not a rank of MPI; it takes its share of each "
     "step"},
    {"TORCHELASTIC_RESTART_COUNT", "Python: tells torchrun's attempts apart when workers stop"},
    {"MASTER_ADDR, MASTER_PORT", "Python: where init_torch_distributed lets the ranks meet"},
    {"LOCAL_RANK, OMPI_COMM_WORLD_LOCAL_RANK, MPI_LOCALRANKID, MV2_COMM_WORLD_LOCAL_RANK, "
     "PALS_LOCAL_RANKID, SLURM_LOCALID",
     "Python: the rank's number on its host, which picks its GPU; the first that is set counts"},
    {"OMPI_COMM_WORLD_SIZE, MV2_COMM_WORLD_SIZE, PMI_SIZE, MPI_LOCALNRANKS, SLURM_STEP_NUM_TASKS",
     "how many processes the launcher started"},
    {"PMIX_RANK, I_MPI_PMI_LIBRARY, SLURM_STEP_ID, SLURM_PTY_PORT, SLURM_TASK_PID, OMPI_MCA_ess",
     "whether a launcher waits for this process. If not, the launchers' variables are hidden from "
     "MPI while it starts"},
    {"OMPI_MCA_ess_singleton_isolated, OMPI_MCA_orte_top_session_dir, OMPI_MCA_orte_tmpdir_base, "
     "TMPDIR",
     "Open MPI 4: with the first and without the second, a lone process gets a session folder of "
     "its own, in the third or else the fourth"},
    {NULL, NULL}};
