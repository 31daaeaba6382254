# shellcheck shell=sh disable=SC2034,SC2154
# PALS's mpiexec. The test cluster has only the stand-in, with no ssh or other launcher on PATH, and
# there a selection is run, unless SUITE_FULL_SIZE is set. Elsewhere it is the real thing, inside the
# caller's PBS job.
label=pals
launcher=mpiexec
wlm=pals
without_environment=--envnone
if command -v palstat >/dev/null || [ -n "${SUITE_FULL_SIZE:-}" ]; then
    groups="$groups pals_barrier pals_batch pals_launch"
else
    groups="pals_barrier pals_batch pals_launch attach.by_launcher_pid attach.end_of_the_job*
            bad_input.*loading barrier.without* barrier.no_trace_after_release
            cleanup.job_that_ends* cleanup.killed_tool_with_a_held_job"
fi

# The suite's programs find their libraries beside them, which a copy would not.
export PALS_TRANSFER=0

if [ -n "${SUITE_CLUSTER:-}" ]; then
    export SUITE_STANDIN="$prefix/../pals.$USER"
    export PATH="$SUITE_STANDIN/bin:$SUITE_STANDIN/path" PALS_HOSTLIST=n1,n2,n3,n4
fi

missing() { command -v palstat >/dev/null || echo "palstat is not on PATH"; }
shape() { echo "-n $(($1 * $2)) --ppn $2"; }
list_jobs() { palstat | awk '$1 == "APID:" { print $2 }'; }
enter() { palstat --version && "$@"; }

prepare_cluster() {
    flock --close "$stage" "$source/../pals/prepare" "$build/tests/pals/standin" "$stage/pals.$AS"
}
