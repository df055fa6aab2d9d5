#!/bin/bash
# When the settings are read: as libgomp is loaded, or at libomp's first use.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"

plugin=$PROGRAMS/runtime/settings/plugin.so

# like_libgomp PROGRAM STEP...
like_libgomp() {
    local run=("$PROGRAMS/runtime/settings/$1" "$plugin" "${@:2}")
    expect_equal "$(preloaded "${run[@]}")" "$(on_libgomp "${run[@]}")" "${*:2}"
}

for host in host host_libgomp; do
    like_libgomp $host OMP_NUM_THREADS=5 OMP_SCHEDULE=guided,3 OMP_CANCELLATION=true open team schedule cancellation
    like_libgomp $host OMP_NUM_THREADS=5 open OMP_NUM_THREADS=7 team
    like_libgomp $host narrow open team
    like_libgomp $host open narrow team
    like_libgomp $host OMP_PROC_BIND=true cpus open cpus places
    like_libgomp $host fork OMP_NUM_THREADS=5 open team
    like_libgomp $host open choose_nine fork OMP_NUM_THREADS=5 threads
    OMP_PLACES=threads like_libgomp $host cpus open cpus team
    OMP_STACKSIZE=3M KMP_STACKSIZE=30M KMP_ALL_THREADS=1 KMP_AFFINITY=compact like_libgomp $host open stack_mib places
done

# A wheel's own libgomp has another name. It is loaded, and binds the main thread as it starts.
if ! is_emulated; then
    rename() {
        LC_ALL=C sed 's/libgomp\.so\.1/libgomp-w.so/g' "$1" >"$SCRATCH/$2"
        chmod +x "$SCRATCH/$2"
    }
    rename "$(ldd "$plugin" | awk '$1 == "libgomp.so.1" { print $3 }')" libgomp-w.so
    rename "$plugin" wheel.so
    rename "$PROGRAMS/runtime/settings/host_libgomp" host
    for host in "$PROGRAMS/runtime/settings/host" "$SCRATCH/host"; do
        run=(LD_LIBRARY_PATH="$SCRATCH" OMP_PLACES=threads "$host" "$SCRATCH/wheel.so" open cpus places team)
        expect_equal "$(env LD_PRELOAD="$RUNTIME" "${run[@]}" 2>&1)" "$(on_libgomp "${run[@]}")" "beside a wheel's libgomp"
    done
fi

shows() {
    preloaded "$@" 2>&1 | grep -c 'ENVIRONMENT BEGIN\|^openpop:' || true
}

expect_equal "$(shows OMP_DISPLAY_ENV=true OMP_DYNAMIC=maybe "$PROGRAMS/runtime/settings/host" "$plugin")" 0 "lines without OpenMP"
expect_equal "$(shows "$PROGRAMS/runtime/settings/host" "$plugin" OMP_DISPLAY_ENV=true open)" 1 "displays after a dlopen"

# Our stand-in for libomp.so.5 lies there.
export LD_LIBRARY_PATH=$LIBDIR
with_libomp=("$PROGRAMS/runtime/settings/host_libomp" "$plugin" open)

# for_libomp OUTPUT STEP...
for_libomp() {
    expect_equal "$(preloaded "${with_libomp[@]}" "${@:2}")" "$1" "${*:2}"
}

for_libomp "team 5;team 5;schedule 10;" OMP_NUM_THREADS=5 team OMP_NUM_THREADS=7 team schedule
for_libomp "team 1;" narrow team
for_libomp "choose_nine 0;team 9;team 5;" choose_nine team fork OMP_NUM_THREADS=5 team
for_libomp "default_to_six 0;team 6;" OMP_NUM_THREADS=5 default_to_six team
for_libomp "team 5;default_to_six 0;team 6;" OMP_NUM_THREADS=5 team default_to_six team
for_libomp "stack_mib 30;" OMP_STACKSIZE=3M KMP_STACKSIZE=30M stack_mib
for_libomp "team 3;threads 5;" OMP_NUM_THREADS=5 KMP_ALL_THREADS=3 team threads
for_libomp "team 1;" OMP_NUM_THREADS=5 KMP_LIBRARY=serial team
for_libomp "team 1;cpus 1;" KMP_HW_SUBSET=1s,1c,1t team cpus
for_libomp "choose_nine 0;cpus $(nproc);team 9;cpus 1;" OMP_PLACES=threads choose_nine cpus team cpus
for_libomp "places 0;" KMP_AFFINITY=disabled OMP_PLACES=cores places
expect_equal "$(shows OMP_DISPLAY_ENV=true "${with_libomp[@]}")" 0 "displays before the first use"
expect_equal "$(shows KMP_SETTINGS=1 "${with_libomp[@]}" team)" 1 "displays after it"
expect_equal "$(shows KMP_AFFINITY=nearby "${with_libomp[@]}" team)" 1 "warnings"
expect_equal "$(shows KMP_AFFINITY=nearby KMP_WARNINGS=off "${with_libomp[@]}" team)" 0 "warnings when they are off"

# expect_bound DIGITS NAME=VALUE...: on 2 sockets of 2 cores with 2 threads, numbered in that order
expect_bound() {
    HWLOC_SYNTHETIC='pack:2 core:2 pu:2' for_libomp "bindings 1$1;" OMP_NUM_THREADS=${#1} "${@:2}" bindings
}

expect_bound 0123456701 KMP_AFFINITY=granularity=fine,compact
expect_bound 002244 KMP_AFFINITY=compact
expect_bound 04261537 KMP_AFFINITY=granularity=thread,scatter
expect_bound 02461357 KMP_AFFINITY=granularity=fine,compact,1,0
expect_bound 345 KMP_AFFINITY=granularity=fine,compact,0,3
expect_bound 0246 KMP_AFFINITY=granularity=fine,balanced
expect_bound 713571 'KMP_AFFINITY=granularity=fine,proclist=[7,{1,2},3-5:2],explicit' OMP_PLACES=cores
expect_bound 626 KMP_HW_SUBSET=1c@1,1t 'KMP_AFFINITY=compact,0,1'
expect_bound 04 OMP_PROC_BIND=true
expect_bound 313 GOMP_CPU_AFFINITY=3,1

unset LD_LIBRARY_PATH
require_cluster
job=("$OPENPOP" run -n 2 --placement spread --stats "$STATS")
expect_equal "$("${job[@]}" "$PROGRAMS/runtime/settings/host" "$plugin" OMP_NUM_THREADS=5 open OMP_NUM_THREADS=7 team)" "team 5;" "in a job"
expect_stats 'all(node["threads"] for node in nodes)'
expect_equal "$("${job[@]}" "${with_libomp[@]}" OMP_NUM_THREADS=5 team schedule)" "team 5;schedule 10;" "libomp in a job"
expect_stats 'all(node["threads"] for node in nodes)'
expect_equal "$("${job[@]}" "$PROGRAMS/runtime/settings/host" "$plugin" narrow open team)" "team 1;" "a job with a narrowed mask"
expect_equal "$("${job[@]}" "${with_libomp[@]}" KMP_HW_SUBSET=1s,1c,1t team)" "team 1;" "a job with a subset"
