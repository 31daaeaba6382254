# shellcheck shell=sh disable=SC2034,SC2154
# srun inside an allocation, which must outlast every test.
. ./slurm.sh
groups="attach.by_* bad_input.missing_program bad_input.*loading barrier.any_size barrier.script*
        cleanup launch.table* slurm_allocation stress"

shape() { echo "--exact -N $1 -n $(($1 * $2)) --ntasks-per-node=$2"; }
list_jobs() { squeue --me --steps --noheader --format=%i; }
enter() { salloc --quiet --nodes="$nodes" --ntasks-per-node=16 "$@"; }
