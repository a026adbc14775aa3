#include "environment.h"

#include <stddef.h>

const cli_variable cli_variables[] = {
    {"OMP_NUM_THREADS, SLURM_CPUS_PER_TASK",
     "the default of the option threads; the first that is set counts"},
    {"SLURM_MEM_PER_NODE, SLURM_MEM_PER_CPU, SLURM_CPUS_ON_NODE",
     "Slurm's memory limit, which decides whether the data is loaded"},
    {"HDF5_PLUGIN_PATH", "folders with HDF5's filters, for files compressed with zstd or blosc"},
    {"HDF5_VDS_PREFIX", "folders with the sources of virtual arrays"},
    {"SHARDEAL_CACHE, XDG_CACHE_HOME, HOME",
     "the cache's folder, or off; by default shardeal in XDG_CACHE_HOME, or in HOME/.cache"},
    {"SHARDEAL_PYTHON", "the Python that the command starts for the formats that Python reads; by "
                        "default the one that pip installed it for, or else python3 from PATH"},
    {"TERM", "unset or dumb: no progress bar is drawn in place"},
    {"RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE",
     "a worker's place in its job and on its host. They overrule the launcher's own variables"},
    {"TORCHELASTIC_RUN_ID, TORCHELASTIC_RESTART_COUNT",
     "this is a worker of torchrun, in this job and attempt"},
    {"MASTER_ADDR, MASTER_PORT, SLURM_STEP_NODELIST",
     "where init_torch_distributed lets the processes meet"},
    {"SLURM_PROCID, SLURM_STEP_NUM_TASKS, SLURM_LOCALID, SLURM_STEP_TASKS_PER_NODE, SLURM_NODEID, "
     "SLURM_STEP_NUM_NODES, SLURM_JOB_NUM_NODES, SLURM_JOB_ID, SLURM_STEP_ID",
     "a task's place and job under srun"},
    {"OMPI_COMM_WORLD_RANK, OMPI_COMM_WORLD_SIZE, OMPI_COMM_WORLD_LOCAL_RANK, "
     "OMPI_COMM_WORLD_LOCAL_SIZE, PMIX_NAMESPACE",
     "the same under Open MPI's mpirun"},
    {"PMI_RANK, PMI_SIZE, PMI_PORT, MPI_LOCALRANKID, MPI_LOCALNRANKS, PMI_JOBID, PBS_JOBID",
     "the same under MPICH's and Intel's mpiexec"},
    {"MV2_COMM_WORLD_RANK, MV2_COMM_WORLD_SIZE, MV2_COMM_WORLD_LOCAL_RANK, "
     "MV2_COMM_WORLD_LOCAL_SIZE",
     "the same under MVAPICH's mpirun_rsh"},
    {"FLUX_TASK_RANK, FLUX_JOB_SIZE, FLUX_TASK_LOCAL_ID, FLUX_JOB_NNODES, FLUX_JOB_ID",
     "the same under Flux"},
    {"SUBMITIT_LOCAL_GLOBALID, SUBMITIT_LOCAL_NTASKS, SUBMITIT_LOCAL_LOCALID, "
     "SUBMITIT_LOCAL_JOB_ID",
     "the same under submitit's local executor"},
    {"PALS_RANKID, PALS_LOCAL_RANKID, PALS_LOCAL_SIZE, PALS_APID", "the same under PALS"},
    {"PMIX_RANK, I_MPI_PMI_LIBRARY, SLURM_PTY_PORT, SLURM_TASK_PID, OMPI_MCA_ess",
     "whether a launcher waits for this process. If not, the launchers' variables are hidden from "
     "MPI while it starts"},
    {"OMPI_MCA_ess_singleton_isolated, OMPI_MCA_orte_top_session_dir, OMPI_MCA_orte_tmpdir_base, "
     "TMPDIR",
     "Open MPI 4: with the first and without the second, a lone process gets a session folder of "
     "its own, in the third or else the fourth"},
    {NULL, NULL}};
