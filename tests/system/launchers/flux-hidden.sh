# shellcheck shell=sh disable=SC2034,SC2154
# flux run, where the nodes cannot see the install prefix.
. ./flux.sh
hide_prefix=yes
groups="attach.by_* barrier.any_size barrier.*_program launch.table* staging.binary*"
