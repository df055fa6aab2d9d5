#!/bin/bash
# The runtime's own arithmetic neither traps nor sets the program's floating-point flags.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
cd "$SCRATCH"
program=$PROGRAMS/runtime/team/floating_point
export OMP_NUM_THREADS=4

# check NODES_THAT_WORK OPTION...
check() {
    "$OPENPOP" run "${@:2}" "$program" flags "$1"
    "$OPENPOP" run "${@:2}" --stats stats --trace trace --remember decisions "$program" trap "$1"
}

check 1
OMP_DYNAMIC=true check 1 --balance
HWLOC_SYNTHETIC='pack:1 core:4 pu:1' OPENPOP_DOMAINS='{0:2},{2:2}' OPENPOP_SPEEDS=2,1 OMP_SCHEDULE=hetprobe check 1

require_cluster
check 2 -n 2 --placement spread
check 1 -n 2
OMP_DYNAMIC=true check 1 -n 2 --balance
