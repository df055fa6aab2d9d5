#!/bin/bash
# Which note of a placement reaches the next run.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

note=$PROGRAMS/team/remember_note
all=$("$note" 1)
export OPENPOP_REMEMBER=$SCRATCH/kept
expect_equal "$("$note" 1 6)" "$all" "the first run"
expect_equal "$("$note")" "nodes 6 at 1.5, $all" "after two notes"
expect_equal "$("$note" 4)" "nodes 6 at 1.5, $all" "after no note"
expect_equal "$("$note" 7)" "nodes 4 at 1.5, 2 threads" "after a note of one node"
expect_equal "$(OMP_NUM_THREADS=3 "$note" 7)" "nodes 4 at 1.5, $all" "after a run that was sized for one node"
expect_equal "$("$note")" "nodes 7 at 1.5, $all" "after a run that the user sized"
