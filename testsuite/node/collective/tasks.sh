#!/bin/bash
# Idle nodes take tasks from the others, and leave them alone when there are none.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

export OMP_MAX_TASK_PRIORITY=1

# in_job NODES THREADS CASE
in_job() {
    echo "+ $*" >&2
    OMP_NUM_THREADS=$2 "$OPENPOP" run -n "$1" --placement spread --stats "$STATS" "$PROGRAMS/node/collective/tasks" "$3"
}

for case in barrier end dependences recursion reduction moves spin; do
    in_job 3 3 $case
    OPENPOP_MPROTECT=true in_job 2 5 $case
done

# A start and one call for each node; a barrier or two, and a wake-up if the task was taken.
in_job 3 3 nothing
expect_stats 'all(node["posts"] < 10 and node["faults"] < 80 for node in nodes)'
