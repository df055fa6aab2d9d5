#!/bin/bash
# GCC's libgomp tests, with all CPUs in one domain.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

python3 -B "$TOP_SRCDIR/testsuite/full/gcc_tests.py" --runtime "$RUNTIME" --domains 1
