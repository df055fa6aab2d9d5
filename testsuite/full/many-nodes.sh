#!/bin/bash
# Jobs of 32 nodes give libgomp's answers, with work on every node. slurm.sh starts as many under srun.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster
export OMP_NUM_THREADS=32

on_32() {
    echo "+ $* (at $SECONDS s)" >&2
    "$OPENPOP" run -n 32 --placement spread --stats "$STATS" "$@"
    expect_stats 'len(nodes) == 32' \
        'all(node["threads"] and node["faults"] and node["pages_in"] and node["pages_out"] for node in nodes)'
}

on_32 "$PROGRAMS/node/coherence/sharing" sweeps
on_32 "$PROGRAMS/node/process/random" 1 >"$SCRATCH/found"
OMP_WAIT_POLICY=passive "$PROGRAMS/node/process/random" 1 | cmp - "$SCRATCH/found" || fail "the output is not libgomp's"
