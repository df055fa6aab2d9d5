#!/bin/bash
# Seeded sequences of system calls on 2 to 4 nodes, with each way to catch faults, against a plain run.
# FIRST_SEED and SEEDS choose others.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster
cd "$SCRATCH" || exit

program=$PROGRAMS/node/syscall/sequences
first=${FIRST_SEED:-1}
for ((seed = first; seed < first + ${SEEDS:-4}; seed++)); do
    nodes=$((2 + seed % 3))
    OMP_WAIT_POLICY=passive timeout $((60 * SLOWNESS)) "$program" "$seed" >wanted
    OPENPOP_MPROTECT=$((seed % 2)) timeout -k 5 $((60 * SLOWNESS)) \
        "$OPENPOP" run -n "$nodes" --placement spread --stats "$STATS" "$program" "$seed" >found ||
        fail "seed $seed ended with status $?"
    cmp -s wanted found || fail "seed $seed differs from a plain run: $(diff -U4 wanted found | head -20)"
    expect_stats "len(nodes) == $nodes" 'all(node["system_calls"] and node["pages_out"] for node in nodes[1:])'
done
