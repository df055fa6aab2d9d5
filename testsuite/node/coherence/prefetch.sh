#!/bin/bash
# Pages that are fetched ahead save faults, and change no value.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

in_job() {
    echo "+ $*" >&2
    OMP_NUM_THREADS=2 "$OPENPOP" run -n 2 --placement spread --stats "$STATS" "$PROGRAMS/node/coherence/prefetch" "$1"
}

# In each of 200 rounds, a node reads 16 pages of the other's, and writes 16 that the other has read. A thread may
# still have to wait for some that are on their way.
for case in regions barriers; do
    OPENPOP_READ_AHEAD=0 OPENPOP_PREFETCH=false in_job $case
    expect_stats 'all(node["faults"] > 6000 and node["pages_prefetched"] < 500 for node in nodes)'
    OPENPOP_READ_AHEAD=0 in_job $case
    expect_stats 'all(node["faults"] < 3000 and node["pages_prefetched"] > 5000 for node in nodes)'
done

for mprotect in false true; do
    OPENPOP_READ_AHEAD=0 OPENPOP_MPROTECT=$mprotect in_job hints
    expect_stats 'all(node["faults"] < 200 for node in nodes)' \
        'nodes[0]["pages_prefetched"] >= 400 and nodes[1]["pages_prefetched"] >= 800'
    OPENPOP_MPROTECT=$mprotect in_job wild_hints
done
