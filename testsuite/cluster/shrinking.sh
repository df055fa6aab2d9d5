#!/bin/bash
# The default team shrinks to the nodes that placement has left it, but only while the program cannot tell.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

program=$PROGRAMS/cluster/shrinking
export OPENPOP_SPEEDS=1,1

# expect OUTCOME CASE [WORDS OF THE REASON]
expect() {
    echo "+ $*" >&2
    expect_equal "$("$OPENPOP" run -n 2 --stats "$STATS" "$program" "$2")" "$1" "the team"
    expect_contains "$(grep '"shrinking"' "$STATS")" "\"decision\": \"$1\""
    expect_contains "$(grep '"shrinking"' "$STATS")" "${3-}"
    [[ $(grep -c '"faults": [1-9]' "$STATS") == 2 ]] || fail "a node took no part: $(cat "$STATS")"
}

expect shrunk plain
expect_stats 'shrinking["team_size"] == sum(d["cpus"] for d in domains if d["node"] == 0)'
for case in grows_again asks_between asks_within new_region; do
    expect shrunk $case
done

for case in max_threads num_procs num_threads thread_num own_split team_size ancestor in_parallel \
    active_level affinity static_loop; do
    expect kept $case "has asked"
done
expect kept clause
expect kept set_threads
OMP_NUM_THREADS=3 expect kept plain
expect kept counting "without a work-sharing loop"
expect kept clang_sections "without a work-sharing loop"
expect kept nested "more than one thread or level"
expect kept other_thread "more than one thread or level"
expect kept clang_threadprivate "thread-local"
program=$program-threadprivate expect kept plain "thread-local"

export OMP_DYNAMIC=true
expect shrunk static_loop
expect shrunk max_threads
expect shrunk clause
program=$program-threadprivate expect shrunk num_threads

# A team of one could not leave the origin.
unset OMP_DYNAMIC
OPENPOP_SPEEDS=1,1,50 "$OPENPOP" run -n 3 --stats "$STATS" "$program" plain
expect_stats 'shrinking["team_size"] >= 2' 'any(p["nodes"] == [2] for p in placements)'
