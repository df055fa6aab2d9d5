#!/bin/bash
# Scripts, wrappers and exec: the job follows the program, or says once why it cannot.
# shellcheck disable=SC2016 source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launcher.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster
cp "$HELPERS/successor" app
loader=$(ldd app | sed -n 's|^\t\(/.*/ld-[^ ]*\) .*|\1|p')

# The other hosts are this machine. With OTHER_APP they find that file in place of ./app.
cat >ssh <<'END'
#!/bin/bash
[[ -z $OTHER_APP ]] || exec unshare -rm sh -c "mount --bind $OTHER_APP app && ${*: -1}"
exec sh -c "${*: -1}"
END
printf '#!/bin/sh -e\necho once >>effects\ncd /\nexec env A=1 nice "$OLDPWD/app" "$@"\n' >shim
printf '#!/usr/bin/env shim\n' >entry
printf '#!./shim two  words \n' >nested
printf '#!/missing\n' >no-interpreter
printf '#!./circle\n' >circle
echo true >text
sed 's|/ld-linux|/no-linux|' app >no-loader
chmod +x ssh shim entry nested no-interpreter circle text no-loader
echo 'int puts(const char *); int main(void) { return puts("static") < 0; }' | gcc -static -x c - -o static
PATH=$PWD:$PATH

run() { timeout -k 5 $((60 * SLOWNESS)) "$OPENPOP" run "${nodes[@]}" "$@"; }

# spans OUTPUT COMMAND...: with no message.
spans() {
    expect_equal "$(run --placement spread "${@:2}" 2>&1; echo ", $?")" "$1, 0" "the output of ${*:2}"
}

# stays OUTPUT REASON COMMAND...
stays() {
    expect_equal "$(run "${@:3}" 2>err)" "$1" "the output of ${*:3}"
    expect_contains "$(<err)" "on one node instead of 3: $2"
    expect_equal "$(wc -l <err)" 1 "the number of messages"
    expect_failure 125 "over 3 nodes: $2" run --placement spread "${@:3}"
}

check_launcher() {
    rm -f effects
    spans "3 ./entry a" --stats "$STATS" --trace trace ./entry a
    expect_equal "$(<effects)" once "the wrapper's effects"
    expect_stats 'len(regions) == 1' 'all(node["threads"] for node in nodes)'
    grep -qa "/app ./entry a" trace || fail "the trace is not the program's"
    spans "3 changed" ./app change
    spans "3 again 0" ./app again 4
    spans "3 fail" ./app fail
    spans "3 a" "$loader" --argv0 name ./app a
    stays static "it is statically linked" env ./static
    stays 1 "the job cannot read it by its path" ./app memory
    spans "3 a3 changed" timeout 100 sh -c './app a; env ./app change; true'
    spans "33" sh -c './app & ./app; wait'
    stays 11 "it is a child that cannot" sh -c "$loader ./app; $loader ./app; true"
    expect_failure 7 "" run env sh -c 'exec sh -c "exit 7"'
}

nodes=(--ssh ./ssh --interface lo --hosts "127.0.0.1,a,b")
check_launcher
if unshare -rm true 2>/dev/null; then
    { cat app && echo more; } >other && chmod +x other
    OTHER_APP=other expect_failure 125 "its './app' differs from the origin's" run env ./app
    OTHER_APP=other expect_failure 125 "its './app' differs from the origin's" run "$loader" ./app
fi

nodes=(-n 3)
check_launcher
OPENPOP_MPROTECT=true spans "3 changed" ./app change
spans "3 two  words ./nested a" ./nested a
spans 3 ./app descriptor
spans 3 env -i stdbuf -oL ./app
if unshare -r true 2>/dev/null; then stays 1 "it changes namespaces" unshare -r ./app; fi
if type -P strace && strace -o /dev/null true; then stays 1 "it is a debugger" strace -o /dev/null ./app; fi

# Statistics and traces are the child's, if the wrapper has no region.
spans "3 child" --stats "$STATS" --trace trace sh -c './app child; true'
expect_stats 'len(regions) == 1' 'all(node["threads"] for node in nodes)'
grep -qaP "\./app child\x00" trace || fail "the trace is not the child's"
cat >late <<'END'
#!/usr/bin/env python3
import ctypes
ctypes.CDLL("./team.so").team()
END
printf 'void team(void) {\n#pragma omp parallel num_threads(3)\n;\n}' | gcc -fopenmp -shared -fPIC -x c - -o team.so
chmod +x late
spans "" --stats "$STATS" --trace trace ./late
expect_stats 'all(node["threads"] for node in nodes)'
[[ ! -e $LIBDIR/openpop-report ]] || "$OPENPOP" report trace >/dev/null
spans "2 inner" sh -c 'exec "$0" run -n 2 ./app inner' "$OPENPOP"
chmod 666 trace
run --trace trace ./static
expect_equal "$(stat -c %a trace)" 600 "the rights of the trace"

# A wrapper's choice of CPUs is divided. Without one, all are divided again.
nodes=(-n 2)
seats() { run --placement spread "$@" "$HELPERS/seated" | sort; }
expect_equal "$(seats env env)" "$(seats)" "the threads' CPUs after exec"
expect_equal "$(seats timeout 100)" "$(seats)" "the threads' CPUs in a child"
allowed=(sed -n 's/^Cpus_allowed_list:.*\b\([0-9]\+\)$/\1/p' /proc/self/status)
last=$("${allowed[@]}")
spans "$last"$'\n' taskset -c "$last" env "${allowed[@]}"

# The job forms before every constructor, also one that asks to be first and makes a thread.
cat >first.c <<'END'
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *rest(void *unused) { pause(); return unused; }
__attribute__((constructor)) static void first(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
    dprintf(2, "first ");
}
END
gcc -shared -fPIC -pthread -Wl,-z,initfirst first.c -o first.so
spans "first 2" env LD_PRELOAD=./first.so ./app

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

# A job that did not form is a failure.
use_mock_cluster
gcc -shared -x c /dev/null -o empty.so
for name in cluster malloc; do ln -sf "$PWD/empty.so" "$LIBDIR/libopenpop-$name.so"; done
expect_failure 125 "the job did not form" run true
