#!/bin/bash
# The release archive builds, passes its tests, installs and cleans up after itself.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

# The make that runs this test passes on its own list of tests, and the log that it is writing.
unset MAKEFLAGS MAKEOVERRIDES MFLAGS TESTS TEST_LOGS TEST_SUITE_LOG TEST_TIMEOUT
cd "$TOP_BUILDDIR"
VERBOSE=1 make -s -j"$(nproc)" distcheck
