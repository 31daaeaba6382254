# shellcheck shell=sh disable=SC2034,SC2154
# PALS's mpiexec. The test cluster has only the stand-in, with no ssh or other launcher on PATH, and
# there a selection is run. Elsewhere it is the real thing, inside the caller's PBS job.
label=pals
launcher=mpiexec
wlm=pals
groups="$groups pals_barrier pals_batch pals_launch"
without_environment=--envnone

# The suite's programs find their libraries beside them, which a copy would not.
export PALS_TRANSFER=0

if [ -n "${SUITE_CLUSTER:-}" ]; then
    export SUITE_STANDIN="$prefix/../pals.$USER"
    export PATH="$SUITE_STANDIN/bin:$SUITE_STANDIN/path" PALS_HOSTLIST=n1,n2,n3,n4
fi

missing() { command -v palstat >/dev/null || echo "palstat is not on PATH"; }
shape() { echo "-n $(($1 * $2)) --ppn $2"; }
list_jobs() { palstat | awk '$1 == "APID:" { print $2 }'; }

prepare_cluster() {
    flock --close "$stage" "$source/../pals/prepare" "$build/tests/pals/standin" "$stage/pals.$AS"
}
