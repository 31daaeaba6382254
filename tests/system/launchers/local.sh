# shellcheck shell=sh disable=SC2034,SC2154
label=local
cluster=no
launcher=$prefix/libexec/cti/cti-local
wlm=localhost
nodes=1
lacks=renaming
groups="$groups local"
export CTI_WLM_IMPL=localhost

shape() { echo "-n $2"; }
