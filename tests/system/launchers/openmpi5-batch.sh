# shellcheck shell=sh disable=SC2034,SC2154
. ./openmpi5.sh
in_batch_job
