# shellcheck shell=sh disable=SC2034,SC2154
# flux run. In the test cluster each run starts an instance of its own inside a Slurm job, with a
# broker on each node. Elsewhere it uses the instance that the caller is in.
label=flux
launcher="flux run"
becomes=flux-job
wlm=flux
groups="$groups mpi flux_attach flux_launch"
lacks=programs
mpi_programs=@rank-mpich
without_environment='--env=-*'
path=$(command -v flux || true) && path=${path%/*}

missing() { [ -n "$path" ] || echo "flux is not on PATH"; }
shape() { echo "-N $1 -n $(($1 * $2)) ${SUITE_CLUSTER:+-o cpu-affinity=off}"; }
list_jobs() { flux job list | cut -d, -f1; }

# The nodes claim more cores than they have. Jobs are not validated, since the validator is a
# process that comes and goes, and would count as left behind.
configure() {
    cat <<END
[ingest.validator]
disable = true
[resource]
noverify = true
[[resource.config]]
hosts = "n[1-$nodes]"
cores = "0-127"
END
}

# The suite stays on the login host, from where it can watch the nodes, and reaches the first
# broker's socket through /run/hosts.
enter() {
    [ -n "${SUITE_CLUSTER:-}" ] || { "$@"; return; }
    configure >"$SUITE_WORK/flux.toml"
    mkfifo "$SUITE_WORK/flux.in" "$SUITE_WORK/flux.out"
    # shellcheck disable=SC2016 # expanded in the instance
    srun --quiet --time=30 --nodelist="n[1-$nodes]" --ntasks-per-node=1 --mpi=pmi2 --input=0 \
        flux start --config-path="$SUITE_WORK/flux.toml" sh -c 'echo "$FLUX_URI"; read -r _ || :' \
        <"$SUITE_WORK/flux.in" >"$SUITE_WORK/flux.out" &
    exec 8>"$SUITE_WORK/flux.in"
    read -r uri <"$SUITE_WORK/flux.out"
    status=0
    FLUX_URI=local:///run/hosts/n1${uri#local://} "$@" 8>&- || status=$?
    exec 8>&-
    wait
    return $status
}
