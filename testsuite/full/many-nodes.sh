#!/bin/bash
# Jobs of many nodes give libgomp's answers, with work on every node. slurm.sh starts 32 under srun.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

# on NODES COMMAND...
on() {
    echo "+ $* (at $SECONDS s)" >&2
    OMP_NUM_THREADS=$1 "$OPENPOP" run -n "$1" --placement spread --stats "$STATS" "${@:2}"
    expect_stats "len(nodes) == $1" \
        'all(node["threads"] and node["faults"] and node["pages_in"] and node["pages_out"] for node in nodes)'
}

on 32 "$PROGRAMS/node/coherence/sharing" sweeps
on 32 "$PROGRAMS/node/process/random" 1 >"$SCRATCH/found"
OMP_NUM_THREADS=32 OMP_WAIT_POLICY=passive "$PROGRAMS/node/process/random" 1 | cmp - "$SCRATCH/found" ||
    fail "the output is not libgomp's"

# More nodes than a word has bits, through an exec, and with fewer open files than the launcher needs.
ulimit -Sn 128
on 70 env OPENPOP_TRACE="$SCRATCH/run.trace" "$PROGRAMS/node/coherence/sharing" sweeps
expect_contains "$("$OPENPOP" report "$SCRATCH/run.trace")" "70 nodes"
