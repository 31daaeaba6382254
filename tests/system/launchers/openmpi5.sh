# shellcheck shell=sh disable=SC2034,SC2154
# Open MPI 5 from conda-forge, which has no MPIR.
. ./mpirun.in
launcher=$more_mpi/openmpi5/bin/mpirun
becomes=prterun
briefest='sleep 0.2' # it hangs if ranks end while others are still being started
mpi_programs=@rank-openmpi5
open_mpi
