#!/bin/bash
# Reads and writes of any size, and what a program sees of itself.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

in_each_setup prints "$(run_in 1 transfers direct_alignment)" transfers
(ulimit -S -n 512 && in_each_setup run_in proc)
in_each_setup run_in proc select_in_children
(ulimit -n 256 && in_each_setup stops 'takes descriptor' proc highest_descriptors)
