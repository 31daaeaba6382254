# shellcheck shell=sh disable=SC2034,SC2154
# Where the nodes cannot see the install prefix.
. ./mpich4.sh
hide_prefix=yes
groups="attach.by_* barrier.any_size barrier.*_program barrier.no_trace* cleanup.killed*
        launch.table* mpirun_attach staging.binary*"
selection="attach.by_launcher_pid barrier.static_program"
