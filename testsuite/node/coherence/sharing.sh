#!/bin/bash
# Shared memory and moving threads, with each way to catch faults.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
# shellcheck source=testsuite/node/process/shuffle.sh
. "$TOP_SRCDIR/testsuite/node/process/shuffle.sh"
require_cluster

# in_job NODES PROGRAM CASE
in_job() {
    echo "+ $*" >&2
    "$OPENPOP" run -n "$1" --placement spread --stats "$STATS" "$PROGRAMS/node/$2" "$3"
    expect_stats "len(nodes) == $1" 'all(node["faults"] and node["pages_in"] and node["threads"] for node in nodes)'
}

for mprotect in false true; do
    export OPENPOP_MPROTECT=$mprotect
    for nodes in 2 3 4; do
        in_job $nodes coherence/sharing atomics
        OMP_NUM_THREADS=$((2 * nodes + 1)) in_job $nodes coherence/sharing interleaved
    done
    for case in straddling spinning rotation sweeps; do
        in_job 3 coherence/sharing $case
    done
    # Some 20,000 pages change hands, in long runs.
    expect_stats 'sum(node["pages_in"] for node in nodes) > 10 * sum(node["faults"] for node in nodes)'
    # Each node copies 1,560 pages, and gives those that it has updated to the origin.
    in_job 6 coherence/sharing lookups
    expect_stats 'all(node["pages_in"] > 1500 > node["faults"] for node in nodes[1:])' \
        'nodes[0]["pages_out"] < sum(node["pages_in"] for node in nodes[1:]) - 500'
    in_job 2 process/own-malloc strings
    OMP_NUM_THREADS=5 in_job 3 process/moving at_barriers
    shuffled 3 in_job 3 process/moving anywhere
done
unset OPENPOP_MPROTECT

# Without userfaultfd, as in a container.
"$PROGRAMS/tools/launch/deny" userfaultfd "$OPENPOP" run -n 2 --placement spread "$PROGRAMS/node/coherence/sharing" atomics

# 300 barriers, a start and a join: one message each way, however many threads a node has.
for threads in 2 4 12; do
    OMP_NUM_THREADS=$threads in_job 2 coherence/sharing barriers
    expect_stats '[node["posts"] for node in nodes] == [301, 301]' \
        "all(node['messages'] < 301 + 150 + 30 * $threads for node in nodes)"
done
