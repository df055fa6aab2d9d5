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

# In each of 200 rounds, a node reads 16 pages of the other's, and writes 16 that the other has read.
for case in regions barriers; do
    OPENPOP_READ_AHEAD=0 OPENPOP_PREFETCH=false in_job $case
    expect_stats 'all(node["faults"] > 6000 and node["pages_prefetched"] < 500 for node in nodes)'
    OPENPOP_READ_AHEAD=0 in_job $case
    expect_stats 'all(node["faults"] < 400 and node["pages_prefetched"] > 5000 for node in nodes)'
done

# The 40 further steps move 1,024 pages each, with less than one fault for a hundred.
in_job few_sweeps
faults=$(python3 -c 'import json, sys; print(sum(node["faults"] for node in json.load(sys.stdin)["nodes"]))' <"$STATS")
for shards in 1 3; do
    OPENPOP_SHARDS=$shards in_job many_sweeps
    expect_stats "sum(node['faults'] for node in nodes) - $faults < 400" 'all(node["pages_in"] > 25000 for node in nodes)'
done

for mprotect in false true; do
    OPENPOP_READ_AHEAD=0 OPENPOP_MPROTECT=$mprotect in_job hints
    expect_stats 'all(node["faults"] < 200 for node in nodes)' \
        'nodes[0]["pages_prefetched"] >= 400 and nodes[1]["pages_prefetched"] >= 800'
    OPENPOP_MPROTECT=$mprotect in_job wild_hints
done
