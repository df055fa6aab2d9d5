#!/bin/bash
# Late and mutually dependent threads across nodes. SEED and ROUNDS choose other runs.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

seed=${SEED:-1}

# in_job PROGRAM THREADS OPTION...
in_job() {
    echo "+ $* with seed $seed" >&2
    OMP_NUM_THREADS=$2 "$OPENPOP" run "${@:3}" --stats "$STATS" "$PROGRAMS/$1" $((seed++)) "${ROUNDS:-1}"
    [[ $* != *spread ]] || expect_stats 'all(node["faults"] and node["posts"] for node in nodes)'
}

for program in runtime/loop/progress runtime/task/progress; do
    in_job $program 2 -n 2 --placement spread
    OPENPOP_MPROTECT=true in_job $program 3 -n 3 --placement spread
done
in_job runtime/loop/progress 4 -n 2
# Two domains on each node, so that one may be busy while the other is idle.
HWLOC_SYNTHETIC='numa:4 core:1 pu:1' in_job runtime/task/progress 4 -n 2 --placement spread
# Every loop falls back to one node, whose threads may be late.
for schedule in static,3 guided; do
    OMP_SCHEDULE=hetprobe OPENPOP_MIGRATION=false OPENPOP_FAULT_PERIOD=1000000 OPENPOP_FALLBACK_SCHEDULE=$schedule \
        in_job runtime/loop/progress 2 -n 2
done
