# shellcheck shell=bash
# Shared by the PBS commands. A job is a directory in its owner's home, which every host sees.

root=$(/usr/bin/realpath "${BASH_SOURCE[0]%/*}/..")
# The caller's PATH may hold nothing but the stand-in. qsub keeps it for PBS_O_PATH.
# shellcheck disable=SC2034
callers_path=$PATH
PATH=$root/bin:/usr/bin:/bin
home=$(getent passwd "$UID" | cut -d: -f6)
jobs=$home/.fakepbs

refuse() {
    echo "${0##*/}: $2" >&2
    exit "$1"
}

# Sets id and job from a full or short id, or refuses.
find_job() {
    id=${1%%.*}.login
    job=$jobs/${id%%.*}
    [[ $1 =~ ^[0-9]+(\.login)?$ && -f $job/status ]] || refuse 153 "Unknown Job Id $1"
    if grep -qx 'job_state = F' "$job/status"; then
        refuse 35 "$id Job has finished"
    fi
}

# Replaces the attributes that change, all at once.
set_status() {
    printf '%s\n' "$@" >"$job/status.new"
    mv "$job/status.new" "$job/status"
}
