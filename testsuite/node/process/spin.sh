#!/bin/bash
# A thread that spins in the program's code yields to the one that it waits for: see spin.c.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

# Both nodes get the one CPU. Placement takes the thread of the second to the origin.
cpu=$(awk -F '[^0-9]+' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
export OPENPOP_SPEEDS=1,1 OPENPOP_FAULT_PERIOD=100000
for case in turns sleeping working forking; do
    echo "+ $case" >&2
    taskset -c "$cpu" "$OPENPOP" run -n 2 "$PROGRAMS/node/process/spin" $case
done
