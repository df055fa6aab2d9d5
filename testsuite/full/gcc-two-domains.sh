#!/bin/bash
# GCC's libgomp tests, with the CPUs split into two domains.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

(($(nproc) > 1)) || skip "two domains need two CPUs"
python3 -B "$TOP_SRCDIR/testsuite/full/gcc_tests.py" --runtime "$RUNTIME" --domains 2
