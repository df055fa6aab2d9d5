#!/bin/bash
# GCC's libgomp tests, spread over two nodes. The log lists those that ran on the origin only, with the reason.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

require_cluster
python3 -B "$TOP_SRCDIR/testsuite/full/gcc_tests.py" --runtime "$RUNTIME" --nodes 2 --timeout 120 |
    tee "$SCRATCH/log"
spread=$(sed -n 's/ used several nodes$//p' "$SCRATCH/log")
((spread >= 700)) || fail "only $spread tests used the second node"
