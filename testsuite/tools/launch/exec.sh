#!/bin/bash
# Scripts, wrappers and exec: the job follows the program, or says once why it cannot.
# shellcheck disable=SC2016 source=testsuite/tools/launch/wrappers.sh
. "$TOP_SRCDIR/testsuite/tools/launch/wrappers.sh"

nodes=("${by_ssh[@]}")
spans "3 a3 changed" env sh -c './app a; exec ./app change'
spans "321" sh -c '"$0" run ./app; "$0" run --hosts 127.0.0.1,c ./app; "$0" run -n 1 ./app; true' "$OPENPOP"

nodes=(-n 3)
check_launcher

# Statistics and traces are the child's, if the wrapper has no region.
spans "3 child" --stats "$STATS" --trace trace sh -c './app child; true'
expect_stats 'len(regions) == 1' 'all(node["threads"] for node in nodes)'
grep -qaP "\./app child\x00" trace || fail "the trace is not the child's"
spans "3"$'\n' --stats "$STATS" --trace trace ./late
expect_stats 'all(node["threads"] for node in nodes)'
python3 -c 'import sys; sys.exit((7654321).to_bytes(8, "little") not in open("trace", "rb").read())' ||
    fail "the trace lacks a block from before the first region"
[[ ! -e $LIBDIR/openpop-report ]] || "$OPENPOP" report trace >/dev/null
spans "2 inner" sh -c 'exec "$0" run -n 2 ./app inner' "$OPENPOP"
chmod 666 trace
run --trace trace ./static
expect_equal "$(stat -c %a trace)" 600 "the rights of the trace"

# A wrapper's choice of CPUs is divided. Without one, all are divided again.
nodes=(-n 2)
bindings() { run --placement spread "$@" "$HELPERS/bindings" | sort; }
expect_equal "$(bindings env env)" "$(bindings)" "the threads' CPUs after exec"
expect_equal "$(bindings timeout 100)" "$(bindings)" "the threads' CPUs in a child"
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

# A signal to a wrapper's group reaches its child once, and one to the child's parent reaches the wrapper.
cat >signals <<'END'
trap '' RTMIN
"$1" >out &
until [[ -s out ]]; do sleep 0.05; done
kill -RTMIN 0
sleep 0.1
kill $!
wait $!
echo " $? $(<out)"
trap 'echo told' USR1
python3 -c 'import os, signal, time; os.kill(os.getppid(), signal.SIGUSR1); time.sleep(0.1)'
true
END
gcc -fopenmp -D_GNU_SOURCE -I"$TOP_SRCDIR/testsuite" -Wl,--no-as-needed "$TOP_SRCDIR/testsuite/tools/launch/log-signals.c" -o log
spans $' 42 ready RT TERM\ntold\n' setsid bash signals ./log

# A job that did not form is a failure.
use_mock_cluster
gcc -shared -x c /dev/null -o empty.so
for name in cluster malloc; do ln -sf "$PWD/empty.so" "$LIBDIR/libopenpop-$name.so"; done
expect_failure 125 "the job did not form" run true
