#!/usr/bin/env bash
# Tunes a list of workloads as an array job, with one shard and one log for each task:
#
#   sbatch --array=1-8 deploy/slurm/tune.sbatch shapes.csv [OPTIONS OF tiletune tune]
#
# TILETUNE  the program, if it is not on the PATH
# LOGS      the folder for the logs and the results (default: tiletune-logs)
# SHARDS    their number, to run only some again: SHARDS=8 sbatch --array=3,5 ...
#
#SBATCH --job-name=tiletune
#SBATCH --output=tiletune-%A-%a.out
# One core is timed while the other compiles. A neighbour on the node would disturb the times.
#SBATCH --cpus-per-task=2
#SBATCH --exclusive
#SBATCH --requeue
set -euo pipefail

shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array=1-N}
if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_MIN > 1 ||
  SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "This array is not 1-N, so set SHARDS to the number of shards" >&2
  exit 2
fi
shards=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
logs=${LOGS:-tiletune-logs}
mkdir -p "$logs"

# A log has one writer, since SQLite's locks do not hold on a network file system. A task that is
# requeued carries on from its log.
name=$logs/shard-$shard-of-$shards
exec "${TILETUNE:-tiletune}" tune "$@" --shard "$shard/$shards" --db "$name.db" --json >"$name.json"
