#!/bin/bash
# What threads ask of the kernel: futexes, their CPUs and their CPU time.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

# tells_after SETUP CASE ENDING:STATUS...
tells_after() {
    local each output status
    for each in "${@:3}"; do
        status=0
        output=$(ENDING=${each%:*} run_in "$1" threads "$2") || status=$?
        expect_equal "$output$status" "told told ${each#*:}" "what it finds, and the status, of $2 after ${each%:*}"
    done
}

tells_of_death() {
    expect_equal "$(run_in "$1" threads killed_owner || true)" 'told told ' "what the other process finds"
    expect_equal "$(run_in "$1" threads owner_after_storm || true)" 'told told ' "what it finds after a storm"
    tells_after "$1" bystanding_owner exit:0 exec:0 blocked_exec:0 abort:134 kill:143 thread_kill:143 crash:139 \
        bad_stack:139 pipe:141 division:136 illegal:132 terminated:143 sent_segv:139
    tells_after "$1" running_owner division:136 terminated:143
}

in_each_setup run_in futexes
in_each_setup tells_of_death
in_each_setup run_in affinity
(($(env -u OMP_NUM_THREADS nproc) < 2)) || run_in 2 affinity pinned_apart
OMP_PLACES=threads run_in 1 affinity places
OMP_PLACES=threads run_in 3 affinity places
in_each_setup run_in cpu_time
run_in 2 cpu_time limit
