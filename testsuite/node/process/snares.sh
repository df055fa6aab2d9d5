#!/bin/bash
# The traps that make a spinning thread yield: see snares.c.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

program=$PROGRAMS/node/process/snares
"$program" || skip "this system does not let a program write to its code"

# Both nodes get the one CPU. Placement takes the thread of the second to the origin.
cpu=$(awk -F '[^0-9]+' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
job=(taskset -c "$cpu" "$OPENPOP" run -n 2)
export OPENPOP_SPEEDS=1,1 OPENPOP_FAULT_PERIOD=100000
for case in turns passing waiting working forking protecting; do
    echo "+ $case" >&2
    "${job[@]}" "$program" $case
done
ulimit -c 0
expect_failure 139 "" "${job[@]}" "$program" crashing
