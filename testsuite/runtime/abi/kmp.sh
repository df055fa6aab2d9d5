#!/bin/bash
# Clang's entry points, without clang. full/clang.sh has the programs that it builds.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/teams.sh
source "$TOP_SRCDIR/testsuite/support/teams.sh"

in_every_team "$PROGRAMS/runtime/abi/kmp_calls"
preloaded OMP_NUM_THREADS=3 OMP_SCHEDULE=hetprobe "$PROGRAMS/runtime/abi/kmp_calls"
preloaded "$PROGRAMS/runtime/abi/kmp_atomics"
preloaded "$PROGRAMS/runtime/abi/kmp_others"
# Thread-local data must not come out of the stacks of target tasks' helper threads.
preloaded OMP_STACKSIZE=512K "$PROGRAMS/runtime/abi/kmp_others"

expect_contains "$(objdump -p "$LIBDIR/libomp.so.5" | tr -s ' ')" "SONAME libomp.so.5"
# ldd knows only this machine's programs.
if is_emulated; then exit; fi
expect_equal "$(realpath "$(ldd "$LIBDIR/libomp.so.5" | awk '/libgomp/ { print $3 }')")" \
    "$(realpath "$RUNTIME")" "the runtime that libomp.so.5 loads"
