# shellcheck shell=sh disable=SC2034,SC2154
# flux run, with our daemons started as a guest's are: by the job's shells. A script in front of
# Flux says that root owns the instance. Requests are not signed, as a true guest's would be.
. ./flux.sh
groups="attach barrier.any_size barrier.*_program cleanup launch.table* launch.job_that*
        flux_attach.*node* flux_launch.job_that* waiting.ending*"

if [ -n "$path" ] && [ -n "${SUITE_WORK:-}" ] && [ -z "${FLUX_INSTALL_DIR:-}" ]; then
    export FLUX_INSTALL_DIR="$SUITE_WORK/guest"
    mkdir -p "$FLUX_INSTALL_DIR/bin"
    cat >"$FLUX_INSTALL_DIR/bin/flux" <<END
#!/bin/sh
[ "\$*" != "getattr security.owner" ] || exec echo 0
exec "$path/flux" "\$@"
END
    chmod +x "$FLUX_INSTALL_DIR/bin/flux"
fi
