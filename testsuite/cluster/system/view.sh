#!/bin/bash
# One view of the system: streams, system calls, POSIX threads and signals.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/cluster/system/job.sh
. "$TOP_SRCDIR/testsuite/cluster/system/job.sh"

with_input() {
    prints "$1" 012 calls <<<abc
}

warns_of_timer() {
    [[ $1 == 1 ]] || expect_failure 0 'timer on CPU time' run_in "$1" calls cpu_timer
}

in_each_setup with_input
in_each_setup warns_of_timer
(ulimit -S -n 1024 && in_each_setup stops 'takes descriptor' calls take_every_descriptor)
in_each_setup stops 'system call 16' calls nested_pointer
in_each_setup run_in threads
in_each_setup run_in signals
