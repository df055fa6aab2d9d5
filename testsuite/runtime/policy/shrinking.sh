#!/bin/bash
# A team shrinks to the nodes that placement has left it, but only under dyn-var.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

program=$PROGRAMS/runtime/policy/shrinking
# No program faults as seldom as this, so the nodes always lose.
export OPENPOP_SPEEDS=1,1 OPENPOP_FAULT_PERIOD=100000

# expect OUTCOME CASE
expect() {
    echo "+ $*" >&2
    expect_equal "$("$OPENPOP" run -n 2 --stats "$STATS" "$program" "$2")" "$1" "the team"
    expect_contains "$(grep '"shrinking"' "$STATS")" "\"decision\": \"$1\""
    [[ $(grep -c '"faults": [1-9]' "$STATS") == 2 ]] || fail "a node took no part: $(cat "$STATS")"
}

expect kept plain
expect_stats 'shrinking["team_size"] is None and "OMP_DYNAMIC" in shrinking["reason"]'

export OMP_DYNAMIC=true
for case in plain grows_again turned_off new_region; do
    expect shrunk $case
    expect_stats 'shrinking["team_size"] == sum(d["cpus"] for d in domains if d["node"] == 0)'
done

# A team of one could not leave the origin.
OPENPOP_SPEEDS=1,1,50 "$OPENPOP" run -n 3 --stats "$STATS" "$program" plain
expect_stats 'shrinking["team_size"] >= 2' 'any(p["nodes"] == [2] for p in placements)'
