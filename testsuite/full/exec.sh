#!/bin/bash
# The rarer cases of tools/launch/exec.sh, and its common ones across hosts.
# shellcheck disable=SC2016 source=testsuite/tools/launch/wrappers.sh
. "$TOP_SRCDIR/testsuite/tools/launch/wrappers.sh"

check_more() {
    spans "3 again 0" ./app again 4
    spans "3 fail" ./app fail
    spans "3 a" "$loader" --argv0 name ./app a
    stays 1 "the job cannot read it by its path" ./app memory
    spans "3 a3 changed" timeout 100 sh -c './app a; env ./app change; true'
    spans "33" sh -c './app & ./app; wait'
}

nodes=("${by_ssh[@]}")
check_launcher
check_more
if unshare -rm true 2>/dev/null; then
    { cat app && echo more; } >other && chmod +x other
    OTHER_APP=other expect_failure 125 "its './app' differs from the origin's" run env ./app
    OTHER_APP=other expect_failure 125 "its './app' differs from the origin's" run "$loader" ./app
fi

nodes=(-n 3)
check_more
OPENPOP_MPROTECT=true spans "3 changed" ./app change
spans "3 two  words ./nested a" ./nested a
spans 3 ./app descriptor
spans 3 env -i stdbuf -oL ./app
if unshare -r true 2>/dev/null; then stays 1 "it changes namespaces" unshare -r ./app; fi
if type -P strace && strace -o /dev/null true; then stays 1 "it is a debugger" strace -o /dev/null ./app; fi

nodes=(-n 2)
# A library's own malloc stays in place.
cat >own.c <<'END'
#include <stddef.h>
#include <unistd.h>
void *__libc_malloc(size_t size);
void *malloc(size_t size)
{
    static int told;
    if (!told++)
        write(2, "own ", 4);
    return __libc_malloc(size);
}
END
gcc -shared -fPIC own.c -o own.so
spans "own 2" env LD_PRELOAD=./own.so ./app

# SIGTERM ends a job at whatever stage of an exec it is.
for round in 1 2 3 4 5; do
    "$OPENPOP" run -n 2 --placement spread ./app again 1000000 2>err &
    sleep "0.1$round"
    kill $!
    status=0
    wait $! || status=$?
    expect_equal "$status:$(<err)" 143: "the status and the message after SIGTERM"
done
