#!/bin/bash
# The one-machine tests, with the runtime and the programs built for each sanitizer. Nothing is suppressed.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/full/variant.sh
. "$TOP_SRCDIR/testsuite/full/variant.sh"

# The tests preload the runtime ahead of ASan's library, ask for more memory than there is, and use threads in the
# child of a fork.
export ASAN_OPTIONS=verify_asan_link_order=0:allocator_may_return_null=1
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:allocator_may_return_null=1:atexit_sleep_ms=0
export UBSAN_OPTIONS=print_stacktrace=1

for sanitizer in ${SANITIZERS:-address,undefined thread}; do
    flags="-O1 -g1 -fsanitize=$sanitizer -fno-sanitize-recover=all"
    gcc -fsanitize="$sanitizer" -x c - -o "$SCRATCH/empty" <<<'int main(void) {}' || skip "no -fsanitize=$sanitizer"
    "$SCRATCH/empty" || skip "programs built with -fsanitize=$sanitizer do not run here"
    build_variant "${sanitizer%,*}" CFLAGS="$flags" CXXFLAGS="$flags" FCFLAGS="$flags"
    check_variant env
done
