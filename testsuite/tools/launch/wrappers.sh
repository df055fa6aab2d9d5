# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Sourced by the tests of scripts and wrappers. `nodes` holds the options that give a job three nodes.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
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
echo './app "$@"' >headless
sed 's|/ld-linux|/no-linux|' app >no-loader
cat >late <<'END'
#!/usr/bin/env python3
import ctypes, sys
libc = ctypes.CDLL(None)
libc.malloc(7654321)
print(ctypes.CDLL("./team.so").team(), *sys.argv[1:])
END
cat >team.c <<'END'
int openpop_get_node_num(void) __attribute__((weak));
int team(void)
{
    int nodes = 0;
#pragma omp parallel num_threads(4) reduction(| : nodes)
    nodes |= 1 << (openpop_get_node_num ? openpop_get_node_num() : 0);
    return __builtin_popcount(nodes);
}
END
gcc -fopenmp -shared -fPIC team.c -o team.so
chmod +x late ssh shim entry nested no-interpreter circle text headless no-loader
echo 'int puts(const char *); int main(void) { return puts("static") < 0; }' | gcc -static -x c - -o static
PATH=$PWD:$PATH
by_ssh=(--ssh ./ssh --interface lo --hosts "127.0.0.1,a,b")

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

# warns OUTPUT MESSAGE COMMAND...: even under --placement spread.
warns() {
    expect_equal "$(run --placement spread "${@:3}" 2>err; echo ", $?")" "$1, 0" "the output of ${*:3}"
    expect_contains "$(<err)" "$2"
    expect_equal "$(wc -l <err)" 1 "the number of messages"
}

check_launcher() {
    rm -f effects
    spans "3 ./entry a" --stats "$STATS" --trace trace ./entry a
    expect_equal "$(<effects)" once "the wrapper's effects"
    expect_stats 'len(regions) == 1' 'all(node["threads"] for node in nodes)'
    grep -qa "/app ./entry a" trace || fail "the trace is not the program's"
    spans "3 changed" ./app change
    spans "3 changed" ./headless change
    stays static "it is statically linked" env ./static
    spans "3 a"$'\n' sh -c './late a; true'
    warns 11 "it is a child that cannot" sh -c "$loader ./app; $loader ./app; true"
    warns $'1static\n' "no parallel region has run in the job" sh -c 'env -i ./app; ./static; true'
    expect_failure 7 "" run env sh -c 'exec sh -c "exit 7"'
}
