#!/bin/bash
# Each kernel passes its own check and prints the same on both runtimes, and fails on a runtime that loses work.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

kernels=$TOP_BUILDDIR/benchmarks/kernels

# check KERNEL 'ARGUMENTS' PART_OF_OUTPUT
check() {
    local command found
    read -ra command <<<"$2"
    command=("$kernels/$1" "${command[@]}")
    found=$(preloaded OMP_NUM_THREADS=3 "${command[@]}" 2>"$SCRATCH/said") || fail "$1: $(<"$SCRATCH/said")"
    expect_contains "$found" "$3"
    grep -Eq '^timed seconds: [0-9]+\.[0-9]+$' "$SCRATCH/said" || fail "$1 printed no time"
    # EP's whole output is given, and its least class is slow under emulation.
    if [[ $1 == ep ]]; then
        is_emulated && return
    else
        expect_equal "$found" "$(on_libgomp OMP_NUM_THREADS=1 "${command[@]}")" "$1 against libgomp"
    fi
    expect_failure 1 "wrong result" \
        on_libgomp OMP_NUM_THREADS=1 LD_PRELOAD="$PROGRAMS/benchmarks/lossy.so" "${command[@]}"
}

check ep S "class S: sums -3.247835e+03 -6.958407e+03, rings 6140517 5865300 1100361 68546 1648 17 0 0 0 0"
check cg S "zeta 8.59717751"
check kmeans "1001 3" "1001 points, 3 iterations"
check lu 200 "order 200"
check nbody "101 3" "101 bodies, 3 steps"
check pricing "20 2" "20 options, 2 scenarios"
check queens "9 3" "352 solutions"
check stencil "131 9" "131 x 131 cells, 9 sweeps"

for kernel in kmeans lu nbody pricing queens stencil; do
    [[ $kernel == lu ]] && least=(1) || least=(1 1)
    preloaded OMP_NUM_THREADS=3 "$kernels/$kernel" "${least[@]}" || fail "$kernel at its least size"
    expect_failure 2 "'0' is not a whole number from 1 to" "$kernels/$kernel" 0
done
expect_failure 2 "'19' is not a whole number from 1 to 18" "$kernels/queens" 19
expect_failure 2 "'SW' is not a class" "$kernels/cg" SW
expect_failure 2 "usage: stencil [SIDE [SWEEPS]]" "$kernels/stencil" 1 2 3
