#!/bin/bash
# One view of the system: streams, system calls, POSIX threads and signals.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

with_input() {
    prints "$1" 012 calls <<<abc
}

in_each_setup with_input
in_each_setup run_in threads
in_each_setup run_in signals
