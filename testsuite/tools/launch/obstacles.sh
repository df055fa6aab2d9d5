#!/bin/bash
# Programs and systems that cannot span nodes: one node with a reason, or an error under --placement spread.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
use_mock_cluster

# expect_obstacle REASON PROGRAM [WRAPPER...]: the program prints "ran".
expect_obstacle() {
    rm -f reports/*
    expect_equal "$("${@:3}" "$OPENPOP" run -n 2 "$2" ran 2>err)" ran "the output of $2"
    expect_contains "$(<err)" "running '$2' on one node instead of 2: $1"
    expect_failure 125 "cannot spread '$2' over 2 nodes: $1" "${@:3}" "$OPENPOP" run -n 2 --placement spread "$2"
    [[ ! -e reports/0 ]] || fail "a job started"
}

install -m 4700 "$(type -P echo)" setuid
expect_obstacle "it is setuid" ./setuid

echo 'int puts(const char *); int main(void) { return puts("ran") < 0; }' >static.c
for kind in -static -static-pie; do
    gcc "$kind" static.c -o static
    expect_obstacle "it is statically linked" ./static
done

# The number of another architecture, in e_machine.
install "$(type -P echo)" foreign
printf '\026' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
expect_failure 125 "not an ELF program for this architecture" "$OPENPOP" run -n 2 --placement spread ./foreign

(
    ulimit -f 100
    expect_obstacle "ulimit -f" echo
)
expect_obstacle "this system does not allow personality" echo "$HELPERS/deny" personality
for feature in userfaultfd protection; do
    expect_obstacle "this system does not allow userfaultfd" echo "$HELPERS/deny" $feature "$HELPERS/deny" memory
done
expect_obstacle "this system does not allow Syscall User Dispatch" echo "$HELPERS/deny" dispatch

# Looking for an obstacle leaves no trace in a program that then runs on one node.
expect_equal "$("$HELPERS/deny" dispatch "$OPENPOP" run -n 2 cat /proc/self/personality)" "$(</proc/self/personality)" \
    "the personality"
