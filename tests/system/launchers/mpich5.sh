# shellcheck shell=sh disable=SC2034,SC2154
# MPICH from conda-forge.
. ./mpirun.in
launcher=$more_mpi/mpich/bin/mpiexec
mpi_programs=@rank-mpich5
hydra
