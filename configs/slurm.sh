#!/usr/bin/env bash
# sbatch configs/slurm.sh INPUT OUTPUT [options of dwkmeans fit]
# Submit it with dwkmeans on the PATH, from a file system that all nodes share. After a time-out or
# pre-emption, the same command resumes.
#SBATCH --nodes=4 --ntasks-per-node=4 --cpus-per-task=2 --mem-per-cpu=2G --time=02:00:00
#SBATCH --requeue --open-mode=append
set -euo pipefail

file="$PWD/scheduler-$SLURM_JOB_ID.json"
rm -f "$file" # a requeued job has the same id
trap : TERM   # SLURM signals the fit too: let it free its lease, or a job on another node is refused
trap 'kill $(jobs -p) 2>/dev/null || true; rm -f "$file"' EXIT
private=(--no-dashboard --dashboard-address 127.0.0.1:0)
export DASK_LOGGING__DISTRIBUTED=warning

dask scheduler --host "$SLURMD_NODENAME" --port 0 --scheduler-file "$file" "${private[@]}" &
scheduler=$!
# Some releases of srun do not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" dask worker --scheduler-file "$file" --nthreads "$SLURM_CPUS_PER_TASK" \
    --memory-limit "$((SLURM_CPUS_PER_TASK * SLURM_MEM_PER_CPU))MiB" "${private[@]}" &
workers=$!
dwkmeans fit "$1" -o "$2" --scheduler-file "$file" "${@:3}"

# The workers follow their scheduler. Killing srun would record their step as cancelled.
kill "$scheduler"
timeout 20 tail --pid="$workers" -f /dev/null || true
