#!/bin/bash
# Programs that were built with a sanitizer run, with their own errors reported and none of the runtime's.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
require_cluster
printf '#!/bin/sh\nexec ./app "$@"\n' >script
chmod +x script
export TSAN_OPTIONS=atexit_sleep_ms=0
tried=0

# A compiler may lack the sanitizer, and a kernel may not suit it.
works() {
    echo 'int main(void) { return 0; }' | $1 -fopenmp -x c - -o app 2>/dev/null && ./app && echo "+ $1" &&
        tried=$((tried + 1))
}

# check 'COMPILER OPTION...' ERROR REPORT
check() {
    local nodes program
    works "$1" || return 0
    $1 -g -fopenmp "$TOP_SRCDIR/testsuite/tools/launch/checked.c" -o app
    for program in ./app ./script; do
        expect_equal "$("$OPENPOP" run $program 2>&1; echo ", $?")" "300, 0" "the output on one node"
        expect_equal "$("$OPENPOP" run -n 2 $program 2>err; echo ", $?")" "300, 0" "the output with -n"
        expect_equal "$(sed 's/.*: it uses a sanitizer.*/told/' err)" told "the message"
    done
    expect_failure 125 "it uses a sanitizer" "$OPENPOP" run -n 2 --placement spread ./script
    for nodes in 1 2; do
        expect_contains "$("$OPENPOP" run -n $nodes ./script "$2" 2>&1)" "$3"
    done
}

# check_silence 'COMPILER OPTION...'
check_silence() {
    works "$1" || return 0
    $1 -g -fopenmp -I"$TOP_SRCDIR/testsuite" "$TOP_SRCDIR/testsuite/tools/launch/synchronised.c" -o app
    expect_equal "$("$OPENPOP" run ./app 2>&1; echo ", $?")" $'done\n, 0' "the output of a correct program"
}

check 'gcc -fsanitize=address' overflow heap-buffer-overflow
if ((tried)); then
    expect_contains "$("$OPENPOP" doctor ./app | tr -s ' \n' ' ')" "cannot span nodes: it uses a sanitizer"
fi
check_silence 'gcc -fsanitize=thread'
if [[ ${1-} == all ]]; then
    check 'gcc -fsanitize=address -static-libasan' leak "detected memory leaks"
    check 'gcc -fsanitize=leak' leak "detected memory leaks"
    check 'gcc -fsanitize=thread' race "data race"
    check 'clang -fsanitize=thread' race "data race"
    check_silence 'clang -fsanitize=thread'
    check_silence 'clang -fsanitize=memory'
fi
((tried)) || skip "no sanitizer works here"
