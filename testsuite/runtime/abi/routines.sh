#!/bin/bash
# The omp_* routines behave as libgomp's: each check runs on both. Then those of openpop.h.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

report=$PROGRAMS/runtime/abi/report
cpus=$("$report" cpus)
settings=(OMP_PLACES="{${cpus##* }},{${cpus%% *}}" 'OMP_NUM_THREADS=3,2' 'OMP_PROC_BIND=spread,close'
    OMP_WAIT_POLICY=passive)
domains=(HWLOC_SYNTHETIC='core:8 pu:1' 'OPENPOP_DOMAINS={0:4},{4:2},{6:2}' 'OPENPOP_SPEEDS=3,1.5,1')

for run in on_libgomp preloaded; do
    $run "${settings[@]}" "$PROGRAMS/runtime/abi/routines"

    shown=$($run OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT='thread %n/%N' "$report" display 2>&1)
    expect_equal "$(grep -E '^(thread|given)' <<<"$shown" | LC_ALL=C sort | tr '\n' ,)" \
        'given 0,thread 0/1,thread 0/2,thread 0/3,thread 1/2,thread 1/3,thread 2/3,' "the affinity lines"
    expect_contains "$shown" "OMP_DISPLAY_AFFINITY = 'TRUE'"
    [[ $shown != *GOMP_SPINCOUNT* ]] || fail "omp_display_env(0) is verbose"

    if $run "$report" '%q' 2>"$SCRATCH/error"; then fail "a bad format was taken"; fi
done
expect_contains "$(<"$SCRATCH/error")" "bad affinity format '%q': expected"

on_libgomp "$PROGRAMS/runtime/abi/locks" 16
preloaded "$PROGRAMS/runtime/abi/locks" 8
env LD_LIBRARY_PATH="$LIBDIR" "${domains[@]}" "$PROGRAMS/runtime/abi/domains"
env LD_LIBRARY_PATH="$LIBDIR" OPENPOP_PLACEMENT=spread "$PROGRAMS/runtime/abi/nodes"

[[ -x $PROGRAMS/runtime/abi/routines_fortran ]] || exit 0
for run in on_libgomp preloaded; do
    for program in routines_fortran routines_fortran8; do
        shown=$($run "${settings[@]}" "$PROGRAMS/runtime/abi/$program" 2>&1) || fail "$shown"
        expect_contains "$shown" "displayed 1"
        expect_contains "$shown" "GOMP_SPINCOUNT"
    done
done
env LD_LIBRARY_PATH="$LIBDIR" "${domains[@]}" "$PROGRAMS/runtime/abi/domains_fortran"
