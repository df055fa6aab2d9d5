#!/bin/bash
# Placement `auto` takes a team that thrashes to one node, and tries the others again later.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

# ends_on NODE NODES CASE
ends_on() {
    echo "+ $*" >&2
    expect_equal "$("$OPENPOP" run -n "$2" --stats "$STATS" "$PROGRAMS/runtime/policy/placing" "$3" "$1")" "$1" "the node"
    expect_stats 'all(node["faults"] for node in nodes)' 'placements[0]["decision"] == "all nodes"' \
        "any(p['nodes'] == [$1] and 'for what one would do' in p['reason'] for p in placements)"
}

# No program faults as seldom as this, so the nodes always lose.
export OPENPOP_FAULT_PERIOD=100000
export OMP_NUM_THREADS=3 OPENPOP_SPEEDS=1,1,1
for case in between_regions at_barriers without_barriers; do
    ends_on 0 3 $case
    OPENPOP_SPEEDS=1,1,50 ends_on 2 3 $case
done
export OMP_NUM_THREADS=2 OPENPOP_SPEEDS=1,1
ends_on 0 2 spinning
OPENPOP_SPEEDS=1,1.5 ends_on 1 2 calling
expect_stats 'any(p["nodes"] == [0] and "system calls" in p["reason"] for p in placements)'
ends_on 0 2 within_a_loop
expect_stats 'placements[0]["break_even_ns"] == 1e8' \
    'any("less than the break-even" in p["reason"] or (len(p["nodes"]) > 1 and p["time_ns"] and not p["fault_period_ns"])
        for p in placements)'
ends_on 0 2 changing_phase
expect_stats 'any("tried again" in p["reason"] for p in placements)'
ends_on 0 2 nested
ends_on 0 2 in_critical
ends_on 0 2 only_calls
OMP_PLACES=threads OMP_PROC_BIND=spread ends_on 0 2 with_places
OMP_PROC_BIND=spread ends_on 0 2 without_barriers
expect_equal "$("$OPENPOP" run -n 2 --stats "$STATS" "$PROGRAMS/runtime/policy/placing" large_team 0)" 0 "the threads away"
expect_stats 'any(p["nodes"] == [0] and "far more threads" in p["reason"] for p in placements)'

# A region without faults is not held to the break-even, and the program runs until that one has been spread.
ends_on 0 2 two_regions
expect_stats '{p["region"] for p in placements} == {None, 0, 1}'

# By speed, two of three threads belong on the second node; by CPUs, only one.
if (($(nproc) == 2)); then
    OMP_NUM_THREADS=3 OPENPOP_SPEEDS=1,1.2 OPENPOP_BALANCE=true ends_on 0 2 forced_by_speed
fi

# The thread that decides must not keep the process alive.
expect_equal "$("$OPENPOP" run -n 2 "$PROGRAMS/runtime/team/last_thread")" 333 "the team sizes"
