# shellcheck shell=sh disable=SC2034,SC2154
# srun, with the ranks in containers.
. ./slurm.sh
groups=containers
path=$(command -v apptainer || true) && path=${path%/*}

missing() { [ -n "$path" ] || echo "apptainer is not on PATH"; }
