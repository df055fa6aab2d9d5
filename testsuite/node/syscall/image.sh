#!/bin/bash
# One process image: mappings, the heap, shared libraries and C++, and what a thread keeps when it moves.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

in_each_setup run_in memory
if [[ $(ulimit -H -s) == unlimited ]]; then
    (ulimit -S -s 8192 && in_each_setup run_in memory raised_stack_limit)
    (ulimit -S -s 8192 && in_each_setup run_in memory lifted_stack_limit)
    (ulimit -s unlimited && in_each_setup run_in memory unlimited_stack && in_each_setup run_in processes forked)
fi
in_each_setup run_in libraries
in_each_setup run_in libraries-no-pie
in_each_setup prints '0 1 2 static away end' objects
