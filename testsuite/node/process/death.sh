#!/bin/bash
# A node that dies ends the job, with one message that names it, and leaves no process behind.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

mkfifo "$SCRATCH/output"
"$OPENPOP" run -n 3 --placement spread "$PROGRAMS/node/coherence/sharing" endless >"$SCRATCH/output" 2>"$SCRATCH/errors" &
job=$!
read -r line <"$SCRATCH/output"
expect_equal "$line" running "the program's first line"
read -ra nodes <"/proc/$job/task/$job/children" || true
expect_equal ${#nodes[@]} 3 "the number of processes"
kill -KILL "${nodes[2]}"

status=0
wait $job || status=$?
expect_equal $status 125 "the status"
expect_equal "$(wc -l <"$SCRATCH/errors")" 1 "the number of messages"
expect_contains "$(<"$SCRATCH/errors")" "node 2 "
for node in "${nodes[@]}"; do
    [[ ! -e /proc/$node ]] || fail "process $node is left"
done
