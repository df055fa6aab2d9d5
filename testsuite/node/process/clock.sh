#!/bin/bash
# One clock for the job, on nodes whose own are ahead of the origin's and behind it.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

unshare --user --map-root-user --time true || skip "time namespaces are not allowed"
OMP_NUM_THREADS=4 unshare --user --map-root-user env LD_PRELOAD="$PROGRAMS/node/process/own-clock.so" \
    "$OPENPOP" run -n 3 --placement spread "$PROGRAMS/node/process/moving" clocks
