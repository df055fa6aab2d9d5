#!/bin/bash
# A region's variables and reductions travel in the messages of its start and its join, whatever it does with them.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

# in_job NODES THREADS MPROTECT CASE
in_job() {
    echo "+ $*" >&2
    OMP_NUM_THREADS=$2 OPENPOP_MPROTECT=$3 "$OPENPOP" run -n "$1" --placement spread "$PROGRAMS/node/collective/turns" "$4"
}

in_job 2 2 false counted
in_job 6 13 true counted
in_job 2 2 false sleep
in_job 2 2 true surprises
in_job 6 9 false surprises
