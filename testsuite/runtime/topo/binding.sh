#!/bin/bash
# Places and partitions in real teams are those that libgomp gives, and threads are bound there.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

report=$PROGRAMS/runtime/abi/report
cpus=$("$report" cpus)
first=${cpus%% *}
last=${cpus##* }

like_libgomp() {
    # libgomp may leave a reused thread in a wrong place, so it gets new threads for each team.
    on_libgomp OMP_WAIT_POLICY=passive "$@" "$report" bindings fresh >"$SCRATCH/theirs"
    preloaded OMP_WAIT_POLICY=passive "$@" "$report" bindings >"$SCRATCH/ours"
    diff "$SCRATCH/theirs" "$SCRATCH/ours" | head || fail "not as on libgomp: $*"
}

like_libgomp
like_libgomp OMP_PROC_BIND=true
like_libgomp GOMP_CPU_AFFINITY="$last $first $last"
# Places may repeat a CPU, so any machine can have many.
for count in 1 3 5 8; do
    like_libgomp OMP_PLACES="{$last}:$count:0,{$first}" OMP_PROC_BIND=close,spread
    like_libgomp OMP_PLACES="{$first},{$last}:$count:0" OMP_PROC_BIND=spread,close
done
like_libgomp OMP_PLACES="{$first}:7:0" OMP_PROC_BIND=spread,spread
like_libgomp OMP_PLACES="{$first}:7:0" OMP_PROC_BIND=close,close
like_libgomp OMP_PLACES="{$last},{$first}" OMP_PROC_BIND=master,spread

# A synthetic machine's places count, although no thread can be bound to most.
bindings=$(preloaded HWLOC_SYNTHETIC='package:2 l3:4 core:24 pu:2' OMP_PLACES=domains OMP_PROC_BIND=spread "$report" bindings 2>&1)
expect_contains "$bindings" "3 of 4, 0 of 1: place 6 in 6+2"
[[ $bindings != *openpop:* ]] || fail "a warning: $bindings"

for setting in HWLOC_SYNTHETIC=nonsense HWLOC_XMLFILE="$SCRATCH/missing.xml" HWLOC_XMLFILE="$SCRATCH/ours"; do
    icvs=$(preloaded "$setting" OMP_PLACES=threads "$report" icvs 2>&1)
    expect_contains "$icvs" "openpop: ignoring ${setting%%=*}='${setting#*=}': expected"
    expect_contains "$icvs" "places $(wc -w <<<"$cpus") "
done

icvs=$(preloaded OMP_PLACES=cores taskset -c "$last" "$report" icvs)
expect_contains "$icvs" "threads 1 "
expect_contains "$icvs" "places 1 procs 1"
