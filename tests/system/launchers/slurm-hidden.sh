# shellcheck shell=sh disable=SC2034,SC2154
# srun, where the nodes cannot see the install prefix.
. ./slurm.sh
hide_prefix=yes
groups="attach.by_* barrier.any_size barrier.*_program barrier.no_trace* cleanup.killed*
        launch.table* slurm_batch.first_step* staging.binary* stress"
