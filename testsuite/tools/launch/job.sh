#!/bin/bash
# The launcher with the real node library: a job's streams, signals and every way for it to end.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/launch/launcher.sh
. "$TOP_SRCDIR/testsuite/tools/launch/launcher.sh"
require_cluster
ulimit -c 0
mkfifo input
exec 3<>input

# Sets SUPERVISOR and NODES, the origin first.
start_resident() {
    rm -f out
    env --default-signal "$OPENPOP" run -n 3 --placement spread --stats stats.json "$HELPERS/resident" \
        <&3 >out 2>err &
    SUPERVISOR=$!
    eventually file_is out ready
    read -ra NODES <<<"$(<"/proc/$SUPERVISOR/task/$SUPERVISOR/children")"
    expect_equal ${#NODES[@]} 3 "the number of processes"
}

# expect_end STATUS
expect_end() {
    local status=0 pid
    wait "$SUPERVISOR" || status=$?
    expect_equal "$status" "$1" "the job's status, after '$(<err)'"
    for pid in "${NODES[@]}"; do
        eventually has_ended "$pid"
    done
}

[[ -e /proc/$$/task/$$/children ]] || skip "this kernel does not list a process's children"

start_resident
kill -USR1 "$SUPERVISOR"
eventually file_is out "ready USR1"
echo 7 >&3
expect_end 7
expect_equal "$(<err)" "" "the messages of a job that went well"
python3 - <<'EOF'
import json
with open("stats.json", encoding="utf-8") as file:
    nodes = json.load(file)["nodes"]
assert [node["threads"] for node in nodes] == [1, 1, 1], nodes
assert all(node["pages_in"] for node in nodes[1:]), nodes
EOF

for name in INT TERM ABRT; do
    start_resident
    kill -"$name" "$SUPERVISOR"
    expect_end $((128 + $(kill -l "$name")))
    expect_equal "$(<err)" "" "the messages after SIG$name"
done

for node in 1 2; do
    start_resident
    kill -KILL "${NODES[node]}"
    expect_end 125
    expect_equal "$(<err)" "openpop: node $node ($HOSTNAME) died of signal 9 (Killed); ending the job" "the message"
done

start_resident
kill -KILL "${NODES[0]}"
expect_end 137

start_resident
kill -KILL "$SUPERVISOR"
expect_end 137
