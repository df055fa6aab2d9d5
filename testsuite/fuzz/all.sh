#!/bin/bash
# Every fuzzer, on seeded inputs.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

"$PROGRAMS/fuzz/frames"
"$PROGRAMS/fuzz/launch"
FUZZ_NODE=0 "$PROGRAMS/fuzz/handlers"
FUZZ_NODE=1 "$PROGRAMS/fuzz/handlers"
