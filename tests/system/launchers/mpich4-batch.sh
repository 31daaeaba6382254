# shellcheck shell=sh disable=SC2034,SC2154
. ./mpich4.sh
in_batch_job
