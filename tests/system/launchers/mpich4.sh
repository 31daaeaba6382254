# shellcheck shell=sh disable=SC2034,SC2154
# Debian's MPICH, over SSH.
. ./mpirun.in
launcher=/usr/bin/mpiexec.hydra
mpi_programs=@rank-mpich
hydra
groups="$groups mpirun_ssh"
selection="$selection attach.job_of* bad_input.*loading barrier.no_trace_after_release
           barrier.under_env_i cleanup.killed_tool_with_a_held_job launch.table*without_barrier
           mpirun_attach.broken* mpirun_attach.launcher_on* mpirun_launch.host_that_*
           mpirun_launch.launcher_is* mpirun_launch.this_host_alone* mpirun_ssh
           mpirun_launch.escape* mpirun_launch.run_does* mpirun_launch.ssh_that*"
