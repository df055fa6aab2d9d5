#!/bin/bash
# How a job ends, and how signals reach it.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
use_mock_cluster

expect_failure 7 "" env MOCK_STUBBORN=1 "$OPENPOP" run -n 3 sh -c 'exit 7'
has_ended "$(reported 2 pid)" || fail "a node outlived the origin"
expect_failure 7 "" env --ignore-signal=CHLD "$OPENPOP" run -n 2 sh -c 'exit 7'

signal_state() { env --ignore-signal=CHLD,USR1 --block-signal=USR2 "$@" grep -E '^Sig(Blk|Ign)' /proc/self/status; }
expect_equal "$(signal_state "$OPENPOP" run -n 2)" "$(signal_state)" "the signal mask and dispositions"

# The supervisor dies of the origin's signal, but leaves no core. Nor does the origin here: it lowers its limit.
ending=$(
    ulimit -Sc hard
    eventually test -e crashed | "$HELPERS/on-terminal" env --ignore-signal=HUP "$OPENPOP" run -n 2 \
        bash -c 'ulimit -c 0; : >crashed; kill -SEGV $$'
)
expect_equal "$ending" "signal $(kill -l SEGV)" "the supervisor's end"

start_job 2 "$HELPERS/log-signals"
log=ready
for name in HUP INT QUIT USR1 ALRM WINCH CHLD RTMIN; do
    kill -"$name" "$SUPERVISOR"
    log+=" ${name%MIN}"
    eventually file_is out "$log"
done
kill "$SUPERVISOR"
expect_job_end 42 2

# The terminal's signals arrive once. The supervisor is stopped meanwhile, or a double could merge with the first.
mkfifo keys
rm out
"$HELPERS/on-terminal" "$OPENPOP" run -n 2 "$HELPERS/log-signals" <keys >out &
exec 3>keys
eventually file_is out ready
leader=$(reported 0 group)
kill -STOP "$leader"
eventually is_stopped "$leader"
printf '\003' >&3
eventually file_is out "ready INT"
kill -CONT "$leader"
eventually file_is out "ready INT CONT"
is_going "$(reported 1 pid)" || fail "the terminal's signal reached another node"
# A hang-up reaches only the session's leader, so that one is passed on.
exec 3>&-
eventually file_is out "ready INT CONT HUP CONT"
kill "$leader"
wait $!
expect_equal "$(<out)" "ready INT CONT HUP CONT TERMstatus 42" "the signals"

# Job control. Stop signals work only in a process group that has a parent outside it.
set -m
start_job 2 bash -c 'printf ready; exec sleep 100'
set +m
kill -TSTP "$SUPERVISOR"
eventually is_stopped "$SUPERVISOR"
is_stopped "$(reported 0 pid)" || fail "the program did not stop"
kill -CONT "$SUPERVISOR"
eventually is_going "$(reported 0 pid)"
# The other node has left, since the program executed another. That is no failure, however long it lasts.
eventually has_ended "$(reported 1 pid)"
sleep 2.2
kill "$SUPERVISOR"
expect_job_end $((128 + $(kill -l TERM))) 2

# The mock's origin never notices a lost node, so the supervisor must: when the origin hangs, and when it succeeds.
start_job 3 "$HELPERS/log-signals"
kill -KILL "$(reported 2 pid)"
expect_job_end 125 3
expect_equal "$(<err)" "openpop: node 2 ($HOSTNAME) died of signal 9 (Killed); ending the job" "the message"

start_job 2 bash -c 'printf ready; read -r <keys'
kill -STOP "$SUPERVISOR"
eventually is_stopped "$SUPERVISOR"
kill -KILL "$(reported 1 pid)"
echo >keys
for node in 0 1; do eventually has_ended "$(reported $node pid)"; done
kill -CONT "$SUPERVISOR"
expect_job_end 125 2
expect_contains "$(<err)" "node 1 ($HOSTNAME) died"

MOCK_STUBBORN=1 start_job 3 "$HELPERS/log-signals"
kill -KILL "$SUPERVISOR"
for node in 0 1 2; do
    eventually has_ended "$(reported $node pid)"
done

# A reader sees the end of the output when the program closes it, not when the job ends.
mkfifo output
"$OPENPOP" run -n 2 bash -c 'exec >&-; read -r <keys' >output &
cat output
echo >keys
wait $!
