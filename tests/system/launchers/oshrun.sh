# shellcheck shell=sh disable=SC2034,SC2154
# The same Open MPI's launcher for OpenSHMEM.
. ./mpirun.in
launcher=/usr/bin/oshrun
mpi_programs=@rank-shmem
open_mpi

# With this component, Debian's shmem_finalize crashes.
export OMPI_MCA_memory=^patcher
