#!/bin/bash
# As run.sbatch, for sites whose srun can't start MPI programs:
#
#   sbatch slurm/run-mpirun.sbatch data.h5 [OPTIONS...]
#
#SBATCH --job-name=shardeal-run
#SBATCH --output=%x-%j.out
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
set -euo pipefail
shardeal=${SHARDEAL:-$(command -v shardeal || echo build/shardeal)}
: "${1:?name the data set: sbatch slurm/run-mpirun.sbatch data.h5}"
[[ " $*" =~ \ --(batch-size|global-batch|schedule|max-(padded-)?rows) ]] ||
  set -- "$@" --batch-size 32

# B: above sends the signal to this process, which exec turns into mpirun, which passes it on.
# Without --bind-to none, mpirun may give all the threads of a rank one core.
exec mpirun -n "$SLURM_NTASKS" --bind-to none "$shardeal" run "$@"
