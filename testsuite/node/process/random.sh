#!/bin/bash
# Seeded random programs on 2 to 8 nodes, with threads moved at barriers and at any instruction, against libgomp.
# FIRST_SEED and SEEDS choose others.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
# shellcheck source=testsuite/node/process/shuffle.sh
. "$TOP_SRCDIR/testsuite/node/process/shuffle.sh"
require_cluster

first=${FIRST_SEED:-1}
for ((seed = first; seed < first + ${SEEDS:-14}; seed++)); do
    nodes=$((2 + seed % 7))
    export OMP_NUM_THREADS=$((nodes + seed % 5))
    OMP_WAIT_POLICY=passive "$PROGRAMS/node/process/random" "$seed" >"$SCRATCH/wanted"
    OPENPOP_MPROTECT=$((seed % 2)) OPENPOP_PAGE_HOLD=$((seed % 3 * 50)) OPENPOP_SHARDS=$((seed / 2 % 4 * 3)) \
        shuffled "$seed" timeout $((100 * SLOWNESS)) "$OPENPOP" run -n "$nodes" --placement spread --stats "$STATS" \
        "$PROGRAMS/node/process/random" "$seed" >"$SCRATCH/found" || fail "seed $seed ended with status $?"
    cmp "$SCRATCH/found" "$SCRATCH/wanted" || fail "seed $seed differs from libgomp"
    expect_stats "len(nodes) == $nodes" 'all(node["threads"] and node["pages_out"] for node in nodes)'
done
