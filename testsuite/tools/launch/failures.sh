#!/bin/bash
# A job that fails as it starts, or for lack of address space, has one message. Its ssh runs the command here.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
require_cluster
[[ -e /proc/$$/syscall ]] || skip "this kernel does not show a process's system call"

# The host's name says what is wrong with it.
cat >ssh <<'END'
#!/bin/bash
host=${*: -2:1}
echo $$ >"$host.pid"
case $host in
late) exec sleep 1000 ;;
mute) printf '\001%s\n' "$("$OPENPOP" --version)" && exec sleep 1000 ;;
older) printf '\001openpop 0.0.1\n' && exec sleep 1000 ;;
newer) exec "$HELPERS/next-version" join ;;
small*) ulimit -v 1000000 ;;
tiny) ulimit -v 200000 ;;
few-files) ulimit -n 16 ;;
esac
exec sh -c "${*: -1}"
END
chmod +x ssh
# No case waits for a time-out: this one outlasts the test.
export OPENPOP HELPERS OPENPOP_SSH=./ssh OPENPOP_INTERFACE=lo OPENPOP_PLACEMENT=spread OPENPOP_JOIN_TIMEOUT=9999
HERE=127.0.0.1
ELSEWHERE=192.0.2.1

# start COMMAND...
start() {
    echo "+ $*" >&2
    rm -f ./*.pid
    "$@" >/dev/null 2>err &
    JOB=$!
}

# says PATTERN: the job fails with this one line.
says() {
    local status=0 file
    wait "$JOB" || status=$?
    # shellcheck disable=SC2053
    [[ $(<err) == "openpop: "$1 && $(wc -l <err) == 1 ]] || fail "the job says '$(<err)', not '$1'"
    expect_equal $status 125 "the status"
    for file in ./*.pid; do
        [[ ! -s $file ]] || eventually has_ended "$(<"$file")"
    done
}

# has_called PID: it is in a read from its connection to the origin.
has_called() {
    local call descriptor
    read -r call descriptor _ <"/proc/$1/syscall" && [[ $call == 0 ]] && ((descriptor > 2)) &&
        [[ -S /proc/$1/fd/$((descriptor)) ]]
}

for origin in $HERE $ELSEWHERE; do
    start "$OPENPOP" run --hosts "$origin,sound,newer" true
    says "node 2 (newer) is refused: its openpop has protocol version *, and that of node 0 (*) has *"
    start "$OPENPOP" run --hosts "$origin,sound,mute" true
    eventually test -s sound.pid
    eventually has_called "$(<sound.pid)"
    kill -KILL "$(<mute.pid)"
    says "node 2 (mute) has died before the program started"
done
start "$OPENPOP" run --hosts $ELSEWHERE,sound,late,older true
says "node 3 (older) is refused: it has openpop 0.0.1, and this machine *"
start "$OPENPOP" run --hosts $HERE,few-files,sound true
says "node 1 ($HOSTNAME) is refused: a limit of 16 open files *"

# Under srun, a task that has called is killed while the origin waits for another.
export SLURM_STEP_NUM_TASKS=3 OPENPOP_SHARED_FOLDER=$SCRATCH
SLURM_PROCID=0 start "$OPENPOP" run true
SLURM_PROCID=1 "$OPENPOP" run true &
eventually has_called $!
expect_equal "$(stat -c %a .openpop-*)" 600 "the mode of the file with the secret"
kill -KILL $!
says "node 1 has died before the program started"
unset SLURM_STEP_NUM_TASKS

# A node maps only what it touches. Two nodes that do so fail alike, and one is named.
hungry=$PROGRAMS/node/coherence/hungry
start "$OPENPOP" run --hosts $HERE,sound,small1,small2 "$hungry" 23 2000 64
says "node [23] ($HOSTNAME) cannot map the program's memory: out of memory, with 'ulimit -v' at 976 MiB"
start "$OPENPOP" run --hosts $HERE,tiny "$hungry" 1 300
says "node 1 ($HOSTNAME) cannot map *: out of memory, with 'ulimit -v' at 195 MiB"
limited() (ulimit -v "$1" && exec "${@:2}")
# What the origin cannot have, the program is refused, as on one machine.
expect_failure 3 "no memory" limited 1000000 "$OPENPOP" run -n 2 "$hungry" reserve 2000
