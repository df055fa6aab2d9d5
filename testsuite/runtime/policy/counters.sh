#!/bin/bash
# PAPI's software events, alone and in a job of two nodes. Virtual machines have no others.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"

program=$PROGRAMS/runtime/policy/childless
own_papi=$PROGRAMS/runtime/policy/own_papi
ulimit -c 0
on_libgomp timeout -s KILL 20 "$own_papi" || skip "PAPI does not work here even without libopenpop (status $?)"

OPENPOP_EVENTS=perf::PAGE-FAULTS,perf::TASK-CLOCK "$PROGRAMS/runtime/policy/count_faults" "$LIBDIR"
expect_equal "$("$PROGRAMS/runtime/policy/count_faults" "$LIBDIR" 2>&1 || echo failed)" "" "the messages with the usual events"

require_cluster
# The break-even is set and the threads stay, so that no timing decides.
export OPENPOP_FAULT_PERIOD=1000000 OPENPOP_MIGRATION=false

# counting EVENTS PROGRAM
counting() {
    OMP_SCHEDULE=hetprobe OMP_NUM_THREADS=2 OPENPOP_EVENTS=$1 "$OPENPOP" run -n 2 --stats "$STATS" "$2"
}

# expect_choice COUNTED WORDS
expect_choice() {
    expect_stats 'loops[0]["decision"] == "one node" and min(loops[0]["iterations"]) > 0' \
        "loops[0]['hardware_counters'] is $1 and '$2' in loops[0]['reason']"
}

OPENPOP_MISS_THRESHOLD=1000 counting perf::PAGE-FAULTS,perf::TASK-CLOCK "$program"
expect_choice True "seldom misses the cache"
counting perf::TASK-CLOCK,perf::CPU-CLOCK "$program"
expect_choice True "for its caches"
counting perf::TASK-CLOCK,perf::CPU-CLOCK "$own_papi"
expect_choice True "for its caches"

# A team that falls back as a whole. Measured speeds could send it to the other node.
OPENPOP_MIGRATION=true OPENPOP_SPEEDS=1,1 OPENPOP_EVENTS=perf::TASK-CLOCK,perf::CPU-CLOCK \
    "$OPENPOP" run -n 2 --stats "$STATS" "$PROGRAMS/runtime/policy/placing" at_barriers 0
expect_stats 'any("Hardware counters saw" in p["reason"] for p in placements)'

expect_failure 0 "PAPI cannot count 'NO_SUCH_EVENT'" counting perf::PAGE-FAULTS,NO_SUCH_EVENT "$program"
expect_choice False "without hardware counters"
for events in perf::TASK-CLOCK 'a,' ,b a,b,c 'a, b'; do
    expect_failure 0 "two names and a comma" preloaded OPENPOP_EVENTS="$events" "$program"
done
