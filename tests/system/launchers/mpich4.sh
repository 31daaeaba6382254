# shellcheck shell=sh disable=SC2034,SC2154
# Debian's MPICH, over SSH.
. ./mpirun.in
launcher=/usr/bin/mpiexec.hydra
mpi_programs=@rank-mpich
hydra
groups="$groups mpirun_ssh"
