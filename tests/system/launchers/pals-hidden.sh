# shellcheck shell=sh disable=SC2034,SC2154
# PALS's mpiexec, where the nodes cannot see the install prefix.
. ./pals.sh
hide_prefix=yes
groups="attach.by_listed_id barrier.static_program barrier.no_trace_after_wrappers
        bad_input.missing_program launch.table* pals_batch.first* pals_batch.submitted*"
