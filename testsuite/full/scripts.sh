#!/bin/bash
# Job scripts give the output and status of a plain run, their programs span the nodes, and nothing is left.
# shellcheck disable=SC2016 source=testsuite/tools/launch/wrappers.sh
. "$TOP_SRCDIR/testsuite/tools/launch/wrappers.sh"
export OPENPOP SCRIPTS_TEST=$SCRATCH

# A plain run prints 1 wherever a job prints 3.
agrees() {
    local plain job
    echo "+ $1"
    plain=$(timeout 60 "${2-bash}" -c "$1" 2>&1 < <(printf 'line%s\n' 1 2 3); echo ", $?")
    job=$(run --placement spread "${2-bash}" -c "$1" 2>&1 < <(printf 'line%s\n' 1 2 3); echo ", $?")
    expect_equal "$job" "${plain//1 ran/3 ran}" "the output of $1"
}

is_alone() {
    local file
    for file in /proc/[0-9]*/environ; do
        if grep -qsxz "SCRIPTS_TEST=$SCRATCH" "$file" && grep -qsz ^OPENPOP_PLACEMENT= "$file"; then return 1; fi
    done
}

printf 'all: a b c d\na b c d:\n\t@./app ran $@ >$@.out\n' >Makefile
cat >pool.py <<'END'
import ctypes, multiprocessing, sys
def work(number):
    return ctypes.CDLL("./team.so").team() * number
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(pool.map(work, range(4)), work(1), "ran")
END

check_scripts() {
    agrees 'set -e; for i in 1 2; do ./app ran $i | tr 2 x; done >out 2>&1; cat out; false; echo no' sh
    agrees 'read -r first; ./app ran "$first"; cat; ./app ran <&- 2>&-; ./app >&-; echo $?'
    agrees 'for i in a b c; do ./app ran $i >$i.out & done; wait; cat [abc].out'
    agrees 'MAKEFLAGS= make -s -j4; cat [a-d].out'
    agrees 'xargs -P3 -I{} sh -c "./app ran {}; echo" | sort | tr -d "\n" | wc -c'
    agrees 'trap "echo trapped; exit 9" EXIT; x=$(./app ran); cat <(./app ran "$x") >/dev/null; echo "$x"'
    agrees './app again 1000000 & sleep 0.3; kill $!; wait $!; echo $?' sh
    agrees '{ ./app again 1000000 & sleep 0.3; kill -9 $!; wait $!; } 2>/dev/null; echo $?'
    agrees 'timeout 0.3 ./app again 1000000; echo $?'
    agrees 'exec 3>out; flock 3; ./app ran >&3; exec 3>&-; flock -w 5 out cat out'
    agrees '(sleep 0.2; ./app >/dev/null 2>&1) & ./app ran'
    agrees 'set -m; ./app ran & wait $! 2>/dev/null' sh
    agrees 'python3 -c "import sys; print(sys.stdin.read(), sys.argv); sys.exit(3)" a "b c"; echo $?'
    agrees './late ran; python3 late ran | cat'
    agrees 'import subprocess as s; print(s.run(["./app", "ran"], capture_output=True)); exit(4)' python3
    expect_equal "$(run --placement spread sh -c '"$OPENPOP" run -n 1 ./app; echo' 2>&1)" 1 "a nested run's output"
    for method in fork spawn; do
        expect_equal "$(run --placement spread sh -c "python3 pool.py $method; true" 2>err)" "[0, 1, 2, 3] 3 ran" \
            "the output of a pool"
        expect_contains "$(<err)" "it is a child that cannot"
    done
    eventually is_alone
}

nodes=("${by_ssh[@]}")
check_scripts
nodes=(-n 3)
check_scripts
