#!/bin/bash
# Runs shardeal-mace, one rank to a GPU, or on CPUs. Before its time limit it saves, goes back into
# the queue, and goes on from the same step.
#
#   sbatch --gpus-per-node=4 slurm/train-mace.sbatch --config config.yaml --max_edges 60000
#
# The arguments are those of mace_run_train. $PYTHON, by default python3, needs shardeal and
# mace-torch.
#
#SBATCH --job-name=shardeal-mace
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
set -euo pipefail
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK

# SIGTERM means that Slurm is ending the job, and then it decides about requeueing by itself.
ended_by_slurm=false
trap 'ended_by_slurm=true' TERM

# SLURM_NTASKS still has the job's first size if it was resized while it waited.
ranks=$((SLURM_JOB_NUM_NODES * SLURM_NTASKS_PER_NODE))

# The first rank that exits with 75 must not get the others killed, or that status is lost. After a
# crash they are ended a minute later.
status=0
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --ntasks=$ranks --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  --kill-on-bad-exit=0 --wait=60 \
  "${PYTHON:-python3}" -m shardeal.mace "$@" --distributed --launcher slurm --restart_latest ||
  status=$?

if ((status == 75)) && ! $ended_by_slurm; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
