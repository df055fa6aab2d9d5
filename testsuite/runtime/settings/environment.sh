#!/bin/bash
# OMP_DISPLAY_ENV and the warnings, as a user sees them.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

program=("$PROGRAMS/runtime/abi/report" icvs)

# libgomp's versions differ in the tags, in _OPENMP and in the line of an unset OMP_NUM_THREADS.
standard_lines() {
    sed -E 's/\[(host|all)\] //; /_OPENMP|^$/d'
}

like_libgomp() {
    local settings=(OMP_DISPLAY_ENV=true OMP_NUM_THREADS=3 "$@")
    on_libgomp "${settings[@]}" "${program[@]}" 2>&1 | standard_lines >"$SCRATCH/theirs"
    preloaded "${settings[@]}" "${program[@]}" 2>&1 | sed 1d | standard_lines >"$SCRATCH/ours"
    diff "$SCRATCH/theirs" "$SCRATCH/ours" || fail "not as on libgomp: $*"
}

like_libgomp
like_libgomp OMP_NUM_THREADS=3,2 OMP_NESTED=false OMP_DYNAMIC=true OMP_SCHEDULE=guided,4 OMP_STACKSIZE=2M
like_libgomp OMP_SCHEDULE=static OMP_WAIT_POLICY=active OMP_THREAD_LIMIT=5 OMP_CANCELLATION=true
like_libgomp OMP_SCHEDULE=monotonic:dynamic,2 OMP_MAX_TASK_PRIORITY=7 OMP_NUM_TEAMS=2 OMP_TEAMS_THREAD_LIMIT=6
like_libgomp OMP_PLACES=cores OMP_PROC_BIND=false OMP_ALLOCATOR=omp_low_lat_mem_alloc OMP_DEFAULT_DEVICE=2
like_libgomp OMP_PLACES=sockets OMP_PROC_BIND=close OMP_AFFINITY_FORMAT='%n of %N'

shown=$(preloaded OMP_DISPLAY_ENV=verbose OMP_SCHEDULE=hetprobe OPENPOP_SPEEDS=3,1 "${program[@]}" 2>&1)
expect_contains "$shown" "  [host] OMP_SCHEDULE = 'HETPROBE'"
expect_contains "$shown" "  [host] OPENPOP_SPEEDS = '3,1'"
expect_contains "$shown" "schedule 4,0"

# warns SETTING TEXT: the warning has the text, and the program runs as it does without the setting.
warns() {
    local found
    found=$(preloaded "$1" "${program[@]}" 2>"$SCRATCH/warning")
    expect_equal "$found" "$(preloaded "${program[@]}")" "the ICVs"
    expect_contains "$(<"$SCRATCH/warning")" "$2"
}

warns OMP_DYNAMIC=maybe "openpop: ignoring OMP_DYNAMIC='maybe': expected true or false (default: false)"
warns OMP_NUM_THREADS_ALL=$'4\n%s' "OMP_NUM_THREADS_ALL='4\\x0a%s': expected a whole number"
warns OMP_SCHEDULE="$(printf 'x%.0s' {1..5000})" "xxx...': expected [monotonic:"
warns OMP_PLACES='{4000}' "1 of the 1 entries in OMP_PLACES: this process may use none of their CPUs (such as 4000)"

warns OPENPOP_PLACEMENT=everywhere "expected auto, spread or origin (default: auto)"
warns OMP_AFFINITY_FORMAT=%q "OMP_AFFINITY_FORMAT='%q': expected text with"

shown=$(preloaded HWLOC_SYNTHETIC='package:3 core:2 pu:1' OMP_PLACES=domains OPENPOP_SPEEDS=3,1 "${program[@]}" 2>&1)
expect_contains "$shown" "ignoring OPENPOP_SPEEDS: it lists 2 speeds, but expected 3"

quiet=$(preloaded OMP_NUM_THREADS=$'"5"\r' OMP_DYNAMIC=1 OMP_SCHEDULE= OMP_STACKSIZE=1GB "${program[@]}" 2>&1)
expect_contains "$quiet" "threads 5 dynamic 1 schedule 2,1"
[[ $quiet != *openpop:* ]] || fail "a warning: $quiet"
