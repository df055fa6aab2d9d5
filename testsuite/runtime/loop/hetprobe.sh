#!/bin/bash
# HetProbe on one machine.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"

loops=$PROGRAMS/runtime/loop/hetprobe_loops
export OMP_SCHEDULE=hetprobe HWLOC_SYNTHETIC='pack:1 core:8 pu:1'

for domains in '{0:8}' '{0:1},{1:5},{6:2}'; do
    for case in sweep late; do
        preloaded OPENPOP_DOMAINS="$domains" "$loops" "$case"
    done
    preloaded OPENPOP_DOMAINS="$domains" OMP_CANCELLATION=true "$loops" cancel
done
export OPENPOP_DOMAINS='{0:2},{2:6}'
preloaded OPENPOP_SPEEDS=1,1000 "$loops" sweep
preloaded OPENPOP_PROBE_SHARE=100 OPENPOP_PROBE_COUNT=1 "$loops" sweep

export OMP_NUM_THREADS=8 OPENPOP_STATS=$STATS
split=$(preloaded OPENPOP_SPEEDS=2,1 "$loops" repeat)
expect_equal "$split" "4000 4000 2000 2000 2000 2000 2000 2000" "the split by given speeds"
expect_stats 'loops[0]["speeds"] == [1, 0.5] and loops[0]["probes"] == 0' \
    '"OPENPOP_SPEEDS" in loops[0]["reason"]'

# However the timings drift, each round of probes is followed by at least two planned executions.
output=$(preloaded OPENPOP_SPEEDS=3,2,1 OPENPOP_PROBE_COUNT=1 "$loops" repeat 2>&1)
expect_contains "$output" "ignoring OPENPOP_SPEEDS"
expect_stats 'loops[0]["calls"] == 200 and loops[0]["iterations"] == [200 * 20000]' \
    '1 <= loops[0]["probes"] <= 67' 'max(loops[0]["speeds"]) == 1'
