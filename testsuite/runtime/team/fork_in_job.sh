#!/bin/bash
# A thread forks inside a region that spans nodes, and the child runs on past the region's end.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

"$OPENPOP" run -n 2 --placement spread "$PROGRAMS/runtime/team/process" fork-in-job
