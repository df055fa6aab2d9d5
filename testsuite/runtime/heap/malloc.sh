#!/bin/bash
# libopenpop-malloc.so under programs that do not know of it.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"

MALLOC=$LIBDIR/libopenpop-malloc.so
[[ $(objdump -p "$RUNTIME") != *lib[at]san* ]] || skip "this sanitizer replaces malloc itself"
ulimit -c 0

for preload in "$MALLOC" "$MALLOC $RUNTIME" "$RUNTIME $MALLOC"; do
    LD_PRELOAD=$preload "$PROGRAMS/runtime/heap/replaced" || fail "with $preload"
    expect_equal "$(LD_PRELOAD=$preload "$PROGRAMS/support/which-runtime")" "$(realpath "$RUNTIME")" "the runtimes"
    HWLOC_SYNTHETIC="package:2 core:2 pu:1" OPENPOP_DOMAINS=socket LD_PRELOAD=$preload "$PROGRAMS/runtime/heap/apart"
done

for mistake in twice elsewhere inside stack; do
    for size in 48 100000 40000000; do
        if message=$(LD_PRELOAD=$MALLOC "$PROGRAMS/runtime/heap/replaced" $mistake $size 2>&1); then
            fail "the mistake '$mistake' went unseen with $size bytes"
        fi
        expect_contains "$message" "openpop: cannot free 0x"
    done
done

# shellcheck disable=SC2016
pipeline='seq 100000 | sort -r | awk "{ seen[\$1 % 977] = seen[\$1 % 977] \$1 } END { print seen[5] }" | cksum'
if ! is_emulated; then
    expect_equal "$(LD_PRELOAD=$MALLOC bash -c "$pipeline" 2>&1)" "$(bash -c "$pipeline")" "a pipeline's output"
fi

[[ $(nm -D --defined-only "$RUNTIME") != *" malloc"* ]] || fail "the plain runtime replaces malloc"
