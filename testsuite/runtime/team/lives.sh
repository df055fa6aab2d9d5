#!/bin/bash
# Workers and their thread-local data live and end as under the runtime that the program was built for.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

# compare CASE COMMAND...: the command runs $program as the system does.
compare() {
    local wanted found
    wanted=$(on_libgomp OMP_WAIT_POLICY=passive "$program" "$1")
    found=$("${@:2}" "$program" "$1")
    expect_equal "$found" "$wanted" "the lives in '$1'"
}

program=$PROGRAMS/runtime/team/lives
for case in sizes locked nested owners pauses league leaving; do
    compare $case preloaded
done

if clang++ -fopenmp "$TOP_SRCDIR/testsuite/runtime/team/lives.cc" -o "$SCRATCH/lives" 2>/dev/null &&
    ! is_emulated && ! grep -qa '__[at]san_init' "$RUNTIME"; then
    for case in sizes owners pauses leaving; do
        program=$SCRATCH/lives compare $case "$OPENPOP" run
    done
    # The exit finds the team half formed.
    expect_failure 1 "the system refuses" bash -c 'ulimit -v 3000000 && OMP_STACKSIZE=1G "$@"' - \
        "$OPENPOP" run "$SCRATCH/lives" sizes
fi

require_cluster
for case in sizes nested pauses league; do
    compare $case "$OPENPOP" run -n 2 --placement spread --stats "$STATS"
    expect_stats 'nodes[1]["faults"]'
done
compare owners "$OPENPOP" run -n 2
