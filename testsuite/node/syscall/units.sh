#!/bin/bash
# Fortran units across nodes.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

in_each_setup prints '012 end' units
[[ ! -e fort.11 ]] || fail "a thread opened unit 11 again"
