#!/bin/bash
# HetProbe and the statistics in a real job of two nodes.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

loops=$PROGRAMS/runtime/loop/hetprobe_loops
pricing=$TOP_BUILDDIR/benchmarks/kernels/pricing
# The team stays on both nodes, so that the loops decide for themselves.
export OPENPOP_MIGRATION=false

# on_two_nodes [OPTION...] PROGRAM [ARGUMENT...]
on_two_nodes() {
    echo "+ $*" >&2
    "$OPENPOP" run -n 2 --stats "$STATS" "$@"
}

# Work with little data stays on both nodes. The break-even is set, so that no timing decides.
expect_equal "$(OPENPOP_FAULT_PERIOD=0.001 on_two_nodes "$pricing" 1000 4)" "$("$pricing" 1000 4)" "the price"
expect_stats 'len(nodes) == 2 and all(n["threads"] and n["faults"] and n["messages"] for n in nodes)' \
    'regions[0]["decision"] == "all nodes" and regions[0]["calls"] == 4' \
    'loops[0]["node"] is None and min(loops[0]["iterations"]) > 0 and sum(loops[0]["iterations"]) == 4000'

export OPENPOP_FAULT_PERIOD=1000000
on_two_nodes "$loops" thrash
expect_stats 'regions[0]["symbol"].startswith("thrash")'
expect_stats 'loops[0]["decision"] == "one node" and 0 < min(loops[0]["iterations"]) < 4 * 200' \
    'loops[0]["fault_period_ns"] < loops[0]["break_even_ns"] == 10**9'

on_two_nodes --placement spread "$loops" thrash
expect_stats 'loops[0]["node"] is None and min(loops[0]["iterations"]) > 0'

on_two_nodes "$loops" late
expect_stats 'any(min(loop["iterations"]) > 0 for loop in loops)'

# With more than two nodes the origin answers for all, and a node's only thread may be the late one.
"$OPENPOP" run -n 3 --stats "$STATS" "$loops" late
expect_stats 'len(nodes) == 3 and any(min(loop["iterations"]) > 0 for loop in loops)'
