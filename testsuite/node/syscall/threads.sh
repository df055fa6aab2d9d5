#!/bin/bash
# What threads ask of the kernel: futexes, their CPUs and their CPU time.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

tells_of_death() {
    expect_equal "$(run_in "$1" threads killed_owner || true)" 'told told ' "what the other process finds"
    expect_equal "$(run_in "$1" threads owner_after_storm || true)" 'told told ' "what it finds after a storm"
    local -x ENDING
    for ENDING in exit abort kill crash exec; do
        expect_equal "$(run_in "$1" threads bystanding_owner || true)" 'told told ' "what it finds after $ENDING"
    done
    ENDING=blocked_exec prints "$1" 'told told ' threads bystanding_owner
}

in_each_setup run_in futexes
in_each_setup tells_of_death
in_each_setup run_in affinity
(($(env -u OMP_NUM_THREADS nproc) < 2)) || run_in 2 affinity pinned_apart
OMP_PLACES=threads run_in 1 affinity places
OMP_PLACES=threads run_in 3 affinity places
in_each_setup run_in cpu_time
run_in 2 cpu_time limit
