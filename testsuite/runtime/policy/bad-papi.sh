#!/bin/bash
# A job and doctor use a PAPI that works, and survive one that crashes or hangs: see mock-papi.c.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"
grep -q '^#define OPENPOP_PAPI 1' "$TOP_BUILDDIR/config/config.h" || skip "this build never loads PAPI"
require_cluster

cd "$SCRATCH"
ln -s "$PROGRAMS/runtime/policy/mock-papi.so" libpapi.so
# The break-even is set and the threads stay, so that no timing decides.
export LD_LIBRARY_PATH=$SCRATCH OPENPOP_EVENTS=a,b OPENPOP_FAULT_PERIOD=1000000 OPENPOP_MIGRATION=false
export OMP_SCHEDULE=hetprobe OMP_NUM_THREADS=2
job=("$OPENPOP" run -n 2 --stats "$STATS" "$PROGRAMS/runtime/policy/childless")

for mprotect in false true; do
    OPENPOP_MPROTECT=$mprotect "${job[@]}"
    expect_stats 'loops[0]["hardware_counters"] and min(loops[0]["iterations"]) > 0'
done
expect_contains "$("$OPENPOP" doctor)" "PAPI counts a,b"

# A team that falls back as a whole goes by the governor's counts, or by those of its probes.
for case in at_barriers after_probes; do
    OPENPOP_MIGRATION=true OPENPOP_SPEEDS=1,1 \
        "$OPENPOP" run -n 2 --stats "$STATS" "$PROGRAMS/runtime/policy/placing" $case 0
    expect_stats 'any("Hardware counters saw 1e+03 misses" in p["reason"] for p in placements)'
done

for mode in load crash abort exit start hang; do
    export MOCK_PAPI=$mode
    "$OPENPOP" doctor >findings 2>&1 &
    expect_failure 0 "crashes or hangs" "${job[@]}"
    expect_stats 'not loops[0]["hardware_counters"] and min(loops[0]["iterations"]) > 0'
    wait $!
    expect_contains "$(cat findings)" "PAPI crashes or hangs here"
done
