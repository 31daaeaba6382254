# shellcheck shell=sh disable=SC2034,SC2154
# Debian's Open MPI 4, over SSH.
. ./mpirun.in
launcher=/usr/bin/mpirun.openmpi
mpi_programs=@rank-openmpi
open_mpi
selection="$selection bad_input.library* launch.environment* mpirun_attach.relays* mpirun_launch.relays*
           mpirun_launch.escape_by_a_l*"
