#!/bin/bash
# Deals out a data set on two nodes, with srun:
#
#   sbatch slurm/run.sbatch data.h5 [OPTIONS...]
#
# OPTIONS are those of `shardeal run`. Without a size or a budget, the batch size is 32. Without a
# file, the job generates one. Options before the script's name override those below:
# sbatch --nodes=8 ...
# The program is $SHARDEAL, or else shardeal on PATH, or else build/shardeal. For an MPI that doesn't
# use PMIx, set SLURM_MPI_TYPE: to cray_shasta for Cray's, or to pmi2 for Intel's. For data that is
# larger than the nodes' memory, spill.sbatch adds --spill with the node's scratch folder.
#
#SBATCH --job-name=shardeal-run
#SBATCH --output=%x-%j.out
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=2
#SBATCH --time=00:30:00
#SBATCH --signal=USR1@120
set -euo pipefail
shardeal=${SHARDEAL:-$(command -v shardeal || echo build/shardeal)}

# srun does not inherit --cpus-per-task in every Slurm. shardeal uses up to that many threads.
launch=(srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="$SLURM_CPUS_PER_TASK" "$shardeal")

if (($# == 0)); then
  set -- "molecules-$SLURM_JOB_ID.h5"
  "${launch[@]}" generate mol -o "$1"
fi
[[ " $*" =~ \ --(batch-size|global-batch|schedule|max-(padded-)?rows) ]] ||
  set -- "$@" --batch-size 32

"${launch[@]}" run "$@"
