# shellcheck shell=sh disable=SC2034
# What a file in launchers/ may say, with the defaults. Those files are plain sh, are read in their
# own directory, and may export variables. $prefix is where the product is installed.

# For ctest.
label=

# Whether it runs in the test cluster, and whether its user there gets SSH keys.
cluster=yes
ssh=yes

# The launcher's command, and what cti_wlm_type_toString calls its manager.
launcher=
wlm=

# The name of the program that the launcher turns into, if that has lost the job's arguments.
becomes=

# The most nodes that a job can have. No test asks for more than 4.
nodes=${SUITE_NODES:-4}

# The files of groups/ to run. A launcher adds its own to these, or picks a few.
groups="attach bad_input barrier channel cleanup faults host launch library settings signals
        staging stress tools waiting"

# What ctest runs, where that is only a selection from them.
selection=

# What it cannot do, from among:
#   attach    be attached to by its pid
#   list      have its jobs listed, and attached to by their ids
#   programs  run several programs in one job, separated by ":"
#   renaming  be replaced through CTI_LAUNCHER_NAME
#   static    hold a static program
lacks=

# Programs for the test of MPI, each as a line of launcher options that ends in @rank-mpich or
# @rank-openmpi.
mpi_programs=

# For benchmarks, the shortest program that it can run.
briefest=true

# The options that keep the caller's environment from the ranks, if it has any.
without_environment=

# The options that pass on the caller's variable INHERITED, if that takes any.
inheriting=

# With "yes", the product is used from a directory in /tmp, which the cluster's nodes cannot see.
hide_prefix=no

# shape NODES PER_NODE prints the launcher's options for that many ranks on that many nodes.
shape() { :; }
further_shape() { shape "$@"; } # for a program after a ":"

# Prints a line for each job that the user has under the manager, the same for as long as it lasts.
list_jobs() { :; }

# A directory to put first on PATH in the test cluster, which otherwise has only the system's.
path=

# Prints what this machine is missing, if the tests are to be reported as skipped.
missing() { :; }

# Runs the suite, for instance inside an allocation.
enter() { "$@"; }

# Prepares the test cluster, as root and outside it, before each run. $1 is tests/cluster/cluster,
# and $AS the user. Several runs may do this at once.
prepare_cluster() { :; }
