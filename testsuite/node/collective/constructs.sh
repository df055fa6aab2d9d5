#!/bin/bash
# OpenMP's constructs across nodes: from each compiler, as PIE and not, with each way to catch faults.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

export OMP_CANCELLATION=true OMP_MAX_TASK_PRIORITY=5

# in_job NODES MPROTECT PROGRAM: with two or three threads a node.
in_job() {
    echo "+ $*" >&2
    OMP_NUM_THREADS=$((2 * $1 + 1)) OPENPOP_MPROTECT=$2 \
        "$OPENPOP" run -n "$1" --placement spread --stats "$STATS" "$PROGRAMS/$3"
    expect_stats "len(nodes) == $1" 'all(node["faults"] and node["posts"] and node["threads"] > 1 for node in nodes)'
}

for program in constructs constructs_cxx constructs_fortran; do
    [[ $program != *fortran || -x $PROGRAMS/node/collective/$program ]] || continue
    in_job 2 false node/collective/$program
    in_job 3 true node/collective/$program
    in_job 2 true node/collective/$program-no-pie
    in_job 3 false node/collective/$program-no-pie
done

# From five nodes on, some pass on the messages of others.
in_job 6 false node/collective/constructs

# The programs that test these on one machine.
for program in runtime/loop/cancel runtime/loop/constructs runtime/task/detach runtime/task/loops; do
    in_job 2 false $program
done
for program in runtime/task/constructs runtime/task/graphs; do
    in_job 3 true $program
done
