# shellcheck shell=bash
# The checks of the RDMA transport, for in-guest.sh. RDMA_TESTS names the tests of testsuite/node that run over it
# as well, or is 'all'.

COUNTERS=/sys/class/infiniband/rxe0/ports/1/hw_counters
WITHOUT_ROOT=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# For the checks that follow: emulated CPUs that wake one another wait for the real ones.
keep_to_two_cpus() {
    taskset -pc 0,1 $$ >/dev/null
}

packets() {
    cat $COUNTERS/rcvd_pkts
}

# exchange NODES [WRAPPER...]: auto takes RDMA, and the device receives what the nodes send.
exchange() {
    local before
    before=$(packets)
    STATS=$(mktemp -d -p "$SCRATCH")/stats.json
    chmod 777 "${STATS%/*}"
    OMP_NUM_THREADS=$1 "${@:2}" bin/openpop run -n "$1" --placement spread --stats "$STATS" ./exchange
    expect_stats 'transport == "rdma"' 'all(node["pages_in"] > 768 for node in nodes)' \
        "($(packets) - $before) * 4096 > sum(node['bytes'] for node in nodes)"
    expect_equal "$(<$COUNTERS/send_rnr_err)" 0 "the sends that found no receive"
}

relays() {
    grep -lx openpop-rdma /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3 | while read -r relay; do
        # The guest's first process may leave it a zombie.
        if [[ -e /proc/$relay/exe ]]; then echo "$relay"; fi
    done
}

no_relay_is_left() {
    [[ -z $(relays) ]]
}

check_rdma_bulk() {
    exchange 3
    eventually no_relay_is_left
}

check_rdma_choice() {
    local job=(bin/openpop run -n 2 --placement spread)
    STATS=$SCRATCH/choice.json
    "${job[@]}" --transport tcp --stats "$STATS" ./placed cpus >/dev/null
    expect_stats 'transport == "tcp"'
    "${job[@]}" --interface lo --stats "$STATS" ./placed cpus >/dev/null
    expect_stats 'transport == "tcp"'
    expect_failure 125 "no RDMA device serves an address of the interface 'lo'" \
        "${job[@]}" --interface lo --transport rdma true
    expect_contains "$(bin/openpop doctor | tr -s ' ')" "ok RDMA rxe0"
}

# Root may lock any amount.
check_rdma_locked_memory() {
    exchange 2 prlimit --memlock=0:$((256 << 10)) "${WITHOUT_ROOT[@]}"
    local low=(prlimit --memlock=$((64 << 10)) "${WITHOUT_ROOT[@]}")
    "${low[@]}" bin/openpop run -n 2 --placement spread --stats "$STATS" ./placed cpus >/dev/null
    expect_stats 'transport == "tcp"'
    expect_failure 125 "the limit is 64 KiB: raise 'ulimit -l'" "${low[@]}" bin/openpop run -n 2 --transport rdma true
}

check_rdma_connecting() {
    "$PROGRAMS/full/strangers"
    "$PROGRAMS/full/agreement" 3
}

# expect_end PART COMMAND...: the command ends a running job of 3 nodes, with one message that has PART.
expect_end() {
    local job line status=0 folder
    folder=$(mktemp -d -p "$SCRATCH")
    mkfifo "$folder/output"
    OMP_NUM_THREADS=3 bin/openpop run -n 3 --placement spread --transport rdma "$PROGRAMS/node/coherence/sharing" endless \
        >"$folder/output" 2>"$folder/errors" &
    job=$!
    read -r line <"$folder/output"
    expect_equal "$line" running "the program's first line"
    expect_equal "$(rdma resource show cm_id | grep -c LISTEN)" 0 "the number of listeners"
    read -ra NODES <"/proc/$job/task/$job/children" || true
    "${@:2}"
    wait $job || status=$?
    cat "$folder/errors"
    expect_equal $status 125 "the status"
    expect_equal "$(wc -l <"$folder/errors")" 1 "the number of messages"
    expect_contains "$(<"$folder/errors")" "$1"
    eventually no_relay_is_left
}

# kill_relay NODE: it is the one that shares the node's rings.
kill_relay() {
    local relay rings
    rings=$(awk '/openpop-rings/ { print $5; exit }' "/proc/${NODES[$1]}/maps")
    for relay in $(relays); do
        if grep -q " $rings .*openpop-rings" "/proc/$relay/maps"; then kill -KILL "$relay" && return; fi
    done
    fail "node $1 has no relay"
}

check_rdma_dead_relay() {
    expect_end "node 1 (guest) has lost its RDMA relay" kill_relay 1
}

# TCP goes on working, over the loopback interface.
check_rdma_cut_link() {
    trap 'ip address replace 10.77.0.1/24 dev d0' EXIT
    expect_end "the RDMA connection from node " ip address delete 10.77.0.1/24 dev d0
}

check_rdma_cluster_tests() {
    local tests test before status=0
    read -ra tests <<<"${RDMA_TESTS:-process/death.sh}"
    [[ ${tests[0]} != all ]] || mapfile -t tests < <(cd "$TOP_SRCDIR/testsuite/node" && grep -rl '^#!/bin/bash' .)
    for test in "${tests[@]}"; do
        echo "== $test over RDMA (at $SECONDS s)"
        before=$(packets)
        if ! TEST_TRANSPORT=rdma TEST_SLOWNESS=5 bash "$TOP_SRCDIR/testsuite/node/$test" ||
            (($(packets) == before)); then
            echo "FAIL: $test over RDMA"
            status=1
        fi
    done
    return $status
}
