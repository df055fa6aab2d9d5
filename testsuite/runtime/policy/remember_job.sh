#!/bin/bash
# --remember in a job of two nodes.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

kept=$SCRATCH/kept
# The break-even is set and the threads stay, so that no timing decides.
export OPENPOP_FAULT_PERIOD=1000000 OPENPOP_MIGRATION=false

# team_size [OPTION...]
team_size() {
    "$OPENPOP" run -n 2 --remember "$kept" --stats "$STATS" "$@" "$PROGRAMS/runtime/policy/remember_program"
}

# place NODE...
place() {
    sed -i "/^placement/d; /^program/a placement 1.234 nodes $*" "$kept"
}

all_cpus=$(team_size)
expect_stats 'loops[0]["decision"] == "one node" and loops[0]["probes"] > 0 and min(loops[0]["iterations"]) > 0'
sed -i '/^placement/d; s/ node 1 / node 0 /' "$kept"
cp "$kept" "$SCRATCH/first"
expect_equal "$(team_size)" "$all_cpus" "the team size without a placement"
expect_stats 'loops[0]["node"] == 0 and loops[0]["probes"] == 0 and loops[0]["iterations"] == [1600, 0]'

cp "$SCRATCH/first" "$kept"
place 0
expect_equal "$(team_size)" "$all_cpus" "the team size without migration"
unset OPENPOP_MIGRATION
expect_equal "$(team_size --placement spread)" "$all_cpus" "the team size under spread"
expect_stats 'loops[0]["node"] is None and min(loops[0]["iterations"]) > 0'

place 0
expect_equal "$(team_size)" "$all_cpus" "the team size without dyn-var"
export OMP_DYNAMIC=true
for node in 0 1; do
    place $node
    expect_equal "$(team_size)" "$(awk "/^domain $node / { cpus += \$3 } END { print cpus }" "$kept")" \
        "the team size for node $node"
    expect_contains "$(cat "$kept")" "placement 1.234 nodes $node"$'\n'
done
expect_equal "$(OMP_DYNAMIC=false OMP_NUM_THREADS=5 team_size)" 5 "the user's team size"
expect_stats 'placements[0]["nodes"] == [1] and loops[0]["iterations"][1] > 0'
place 0 1
expect_equal "$(team_size)" "$all_cpus" "the team size for both nodes"

# A region with nodes of its own starts there, and the team keeps its size for it.
place 0
offset=$(nm "$PROGRAMS/runtime/policy/remember_program" | awk '/_omp_fn/ { print "0x" $1; exit }')
sed -i "/^region/d; /^program/a region $(sed -n 's/^program //p' "$kept") $((offset)) 1.9 nodes 0 1" "$kept"
expect_equal "$(team_size)" "$all_cpus" "the team size with a region on both nodes"
expect_stats 'any(p["region"] is not None and p["nodes"] == [0, 1] and "earlier run" in p["reason"] for p in placements)'
