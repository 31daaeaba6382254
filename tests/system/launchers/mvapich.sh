# shellcheck shell=sh disable=SC2034,SC2154
# MVAPICH from conda-forge.
. ./mpirun.in
launcher=$more_mpi/mvapich/bin/mpiexec
mpi_programs=@rank-mvapich
hydra
