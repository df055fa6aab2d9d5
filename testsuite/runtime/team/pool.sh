#!/bin/bash
# The pool as part of a process.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

PROCESS=$PROGRAMS/runtime/team/process
SEGV=$((128 + 11))
ulimit -c 0

# ThreadSanitizer aborts when a child's thread gets the stack of one that the fork left behind, as glibc arranges.
grep -qa __tsan_init "$RUNTIME" || preloaded "$PROCESS" fork
preloaded "$PROCESS" binding
preloaded OMP_PLACES=threads "$PROCESS" binding
preloaded "$PROCESS" idle
preloaded "$PROCESS" one-core
preloaded "$PROCESS" reuse
preloaded OMP_THREAD_LIMIT=5 "$PROCESS" limit

"$PROGRAMS/runtime/team/late" "$RUNTIME"
GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0 "$PROGRAMS/runtime/team/late" "$RUNTIME"

# A sanitizer cannot join the main thread, handles faults itself, and needs more address space than the limit below
# leaves.
if grep -qa '__[at]san_init' "$RUNTIME"; then exit; fi

preloaded "$PROCESS" cancelled
preloaded OPENPOP_BALANCE=on "$PROCESS" cancelled

# A made-up control group that allows half a CPU.
mkdir "$SCRATCH/group"
echo '50000 100000' >"$SCRATCH/group/cpu.max"
echo 0::/ >"$SCRATCH/cgroup"
echo "30 20 0:26 / $SCRATCH/group rw - cgroup2 cgroup2 rw" >"$SCRATCH/mountinfo"
# shellcheck disable=SC2016
under_quota=(unshare -rm bash -c
    'mount --bind "$0/cgroup" /proc/$$/cgroup && mount --bind "$0/mountinfo" /proc/$$/mountinfo && exec "$@"' "$SCRATCH")
if "${under_quota[@]}" true; then
    print_size=("${under_quota[@]}" env LD_PRELOAD="$RUNTIME" "$PROCESS" print-size)
    expect_equal "$("${print_size[@]}")" "$(nproc)" "the team under a quota"
    expect_equal "$(OMP_DYNAMIC=true "${print_size[@]}")" 1 "the dynamic team under a quota"
fi

ROOM=$PROGRAMS/runtime/team/room
expect_equal "$(preloaded OMP_STACKSIZE=3M "$ROOM")" 3 "MiB of stack"
if [[ $(ulimit -H -s) == unlimited ]]; then
    expect_equal "$(ulimit -s 16384 && preloaded "$ROOM")" 16 "MiB of stack"
    expect_equal "$(ulimit -s unlimited && preloaded "$ROOM")" 32 "MiB of stack"
    # Where address space is limited, a worker takes glibc's default stack and next to nothing else.
    for limits in "8192 8192" "unlimited 2048"; do
        read -r limit stack <<<"$limits"
        taken=$(ulimit -s "$limit" -v $((8 << 20)) && preloaded "$ROOM" space)
        is_emulated || ((taken < stack + 100)) || fail "a worker takes $taken KiB for a stack of $stack"
    done
fi

expect_equal "$(preloaded "$PROGRAMS/runtime/team/last_thread")" 333 "the team sizes"
expect_equal "$(preloaded "$PROGRAMS/runtime/team/last_thread" never)" 33 "the team sizes"

expect_failure $SEGV "stack of 256 KiB: set OMP_STACKSIZE" preloaded OMP_STACKSIZE=256K "$PROCESS" overflow
expect_failure $SEGV "" preloaded "$PROCESS" wild-store
[[ $(preloaded "$PROCESS" wild-store 2>&1) != *OMP_STACKSIZE* ]] || fail "a wild store was called an overflow"
expect_failure 42 "" preloaded "$PROCESS" own-handler

expect_failure 1 "asks for 100000 threads: a team can have from 1 to 65536" \
    preloaded OMP_NUM_THREADS=100000 "$PROCESS" asked-size

# Room for four stacks.
ulimit -v $((9 << 19))
export OMP_NUM_THREADS=20 OMP_STACKSIZE=1G
said=$(preloaded "$PROCESS" default-size 2>&1)
expect_equal "$(grep -c "threads instead of 20" <<<"$said")" 1 "warnings in: $said"
expect_failure 1 "asks for 20 threads, but the system refuses" preloaded "$PROCESS" asked-size
