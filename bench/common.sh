# What the benchmarks share. Their first argument is the build directory.
# shellcheck shell=bash
usage() { sed -n '2,/^set /s/^# \?//p' "$0" >&2; exit 2; }
[ $# -ge 1 ] || usage
bench=$(dirname "$(readlink -f "$0")")
build=$(readlink -f "$1")
cluster=$bench/../tests/cluster/cluster
export CLUSTER=bench$$

tidy() {
    [ "$(id -u)" != 0 ] || "$cluster" down
    rm -rf "$shared"
}

need() { command -v "$1" >/dev/null || { echo "skipped: $1 is not on PATH"; exit 0; }; }

# Installs into $shared, and starts a cluster of that many nodes, if any.
prepare() {
    shared=$(mktemp -d /var/tmp/bench.XXXXXX)
    trap tidy EXIT
    cmake --install "$build" --prefix "$shared" >/dev/null
    cmake --install "$build" --prefix "$shared" --component tests >/dev/null
    cmake --install "$build" --prefix "$shared" --component bench >/dev/null
    chmod -R a+rX "$shared"
    chmod 777 "$shared"
    cd "$shared" || exit
    [ "$1" = 0 ] || "$cluster" up "$1" >/dev/null
}

median() { sort -g | awk '{values[NR] = $1} END {print values[int((NR + 1) / 2)]}'; }

# Of lines that are a name and numbers, one for each name: the run whose first number is the median.
medians() {
    awk '!($1 in order) {order[$1] = NR} {print order[$1], $0}' | sort -k1,1n -k3,3g |
        awk '{key[NR] = $1; $1 = ""; line[NR] = substr($0, 2); count[key[NR]]++}
             END {for (i = 1; i <= NR; i += count[key[i]]) print line[i + int(count[key[i]] / 2)]}'
}

# median_milliseconds RUNS COMMAND... leaves what the last run wrote in the file "output".
median_milliseconds() {
    local start
    for _ in $(seq "$1"); do
        start=$EPOCHREALTIME
        "${@:2}" >output 2>&1 || { cat output >&2; exit 1; }
        awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN {print (end - start) * 1000}'
    done | median
}

# timed_row NAME RUNS COMMAND... prints the name and the median.
timed_row() { median_milliseconds "${@:2}" | sed "s/^/$1 /"; }

# measure NAME RUNS WORD COUNT COMMAND... insists that WORD is in COUNT lines of the output.
# It prints the time, and its ratio to the first that was measured.
measure() {
    milliseconds=$(median_milliseconds "$2" "${@:5}")
    [ "$(grep -c "$3" output)" = "$4" ] || { cat output; exit 1; }
    ours=${ours:-$milliseconds}
    awk -v name="$1" -v t="$milliseconds" -v ours="$ours" \
        'BEGIN {printf "%-22s %9.1f ms %7.1fx\n", name, t, t / ours}'
}

# Runs the script on standard input in the cluster, with these arguments and the functions above.
in_cluster() {
    "$cluster" run timeout 1200 bash -euo pipefail -c \
        "$(declare -f median medians median_milliseconds timed_row measure; cat)" - "$@" </dev/null
}
