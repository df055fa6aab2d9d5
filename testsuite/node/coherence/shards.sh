#!/bin/bash
# The page protocol in several shards, as on nodes with many CPUs. process/random.sh has shards too.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

shards=2
for case in atomics straddling spinning flags sweeps rotation; do
    echo "+ $case, $shards shards" >&2
    OPENPOP_SHARDS=$shards OPENPOP_MPROTECT=$((shards % 3 == 0)) OMP_NUM_THREADS=5 \
        "$OPENPOP" run -n 3 --placement spread --stats "$STATS" "$PROGRAMS/node/coherence/sharing" $case
    expect_stats 'len(nodes) == 3' 'all(node["faults"] and node["pages_in"] for node in nodes)'
    shards=$((shards + 2))
done

# Readers supply each other only from the third on.
OPENPOP_SHARDS=16 OMP_NUM_THREADS=5 \
    "$OPENPOP" run -n 5 --placement spread --stats "$STATS" "$PROGRAMS/node/coherence/sharing" stamps
expect_stats 'len(nodes) == 5' 'all(node["pages_in"] and node["pages_out"] for node in nodes)'

# Nodes of 32 CPUs get 8 shards, and no lock or thread takes more than a part of their work.
contention=(python3 "$TOP_SRCDIR/benchmarks/scale/contention.py" "$PROGRAMS/..")
"${contention[@]}" --threads 32 --rounds 2 --shards 0 | tee "$SCRATCH/table" >&2
expect_equal "$(grep -cE '^\| default .*( [1-4]?[0-9]% \|){4}$' "$SCRATCH/table")" 2 "nodes without a bottleneck"

# At the usual pace, 400 ms would bring 40 to 200 ticks.
if (($(nproc) >= 2)); then
    counts=$("${contention[@]}" --ticks 400)
    for ticks in $counts; do
        ((ticks > 0 && ticks < 30)) || fail "a thread that only computes got $ticks ticks"
    done
fi
