#!/bin/bash
# Which note of a placement reaches the next run.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

note=$PROGRAMS/runtime/policy/remember_note
all=$("$note" 1)
export OPENPOP_REMEMBER=$SCRATCH/kept OMP_DYNAMIC=true
expect_equal "$("$note" 6)" "$all" "the first run"
expect_equal "$("$note")" "nodes 6, $all" "after a note"
expect_equal "$("$note" 4)" "nodes 6, $all" "after no note"
expect_equal "$("$note" 7)" "nodes 4, 2 threads" "after a note of one node"
expect_equal "$(OMP_NUM_THREADS=3 "$note" 7)" "nodes 4, $all" "after a run that was sized for one node"
expect_equal "$("$note")" "nodes 7, $all" "after a run that the user sized"

"$note" 1 7 >/dev/null
expect_contains "$(cat "$OPENPOP_REMEMBER")" $'placement 1.5 nodes 0\nregion id-'
expect_equal "$("$note")" "nodes 1, region 7, $all" "with a region that gains from more nodes"
sed -i 's/^region id-/region id-0/' "$OPENPOP_REMEMBER"
expect_equal "$("$note" 6 6)" "nodes 1, $all" "with a region of a library that is gone"
expect_equal "$("$note")" "nodes 6, $all" "after the region has joined the others"
