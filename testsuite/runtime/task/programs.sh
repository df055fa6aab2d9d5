#!/bin/bash
# The task programs in teams of several shapes, and their misuses.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

export OMP_MAX_TASK_PRIORITY=5

run_all() {
    preloaded "$@" OMP_CANCELLATION=true "$PROGRAMS/runtime/task/constructs"
    for program in detach graphs loops; do
        preloaded "$@" "$PROGRAMS/runtime/task/$program"
    done
    preloaded "$@" "$PROGRAMS/runtime/task/floods" 300000
}

run_all OMP_NUM_THREADS=1
run_all OMP_NUM_THREADS=2
# Members that sleep at once show a lost wake-up.
run_all OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive
run_all OMP_NUM_THREADS=11 HWLOC_SYNTHETIC='numa:3 core:2 pu:1'

# expect_refusal PROGRAM MESSAGE
expect_refusal() {
    local output status=0
    output=$(preloaded "$PROGRAMS/runtime/task/$1" misuse 2>&1) || status=$?
    expect_equal "$status" 1 "the status of $1"
    expect_contains "$output" "$2"
}

expect_refusal detach 'omp_fulfill_event got the handle 0'
expect_refusal graphs 'has kind -1, so it was destroyed or never set'
expect_refusal loops 'no enclosing construct has it in a task_reduction clause'
