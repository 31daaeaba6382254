# shellcheck shell=sh disable=SC2034,SC2154
# srun outside any allocation. Slurm is found without being named, and there is no SSH.
label=slurm
ssh=no
launcher=srun
wlm=slurm
groups="$groups mpi slurm_attach slurm_batch slurm_killed slurm_launch slurm_odd_nodes"
mpi_programs='--mpi=pmi2 @rank-mpich
--mpi=pmix @rank-openmpi'
without_environment=--export=NONE

shape() { echo "-N $1 -n $(($1 * $2)) --ntasks-per-node=$2"; }
list_jobs() { squeue --me --noheader --format=%i; }
