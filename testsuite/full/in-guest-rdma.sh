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

# exchange NODES [WRAPPER...]: auto takes RDMA, whose writes carry every page, and the device receives them.
exchange() {
    local before
    before=$(packets)
    STATS=$(mktemp -d -p "$SCRATCH")/stats.json
    chmod 777 "${STATS%/*}"
    OMP_NUM_THREADS=$1 "${@:2}" bin/openpop run -n "$1" --placement spread --stats "$STATS" ./exchange
    expect_stats 'transport == "rdma"' 'all(node["pages_in"] > 768 for node in nodes)' \
        'all(node["rdma_written"] > 4096 * node["pages_out"] for node in nodes)' \
        "($(packets) - $before) * 4096 > sum(node['rdma_written'] for node in nodes)"
    expect_equal "$(<$COUNTERS/send_rnr_err)" 0 "the sends that found no receive"
}

nothing_is_connected() {
    [[ $(rdma resource show qp) != *"type RC"* ]]
}

# Pages are installed straight from the ring.
check_rdma_bulk() {
    exchange 3 env OPENPOP_SHARDS=2
    expect_stats 'all(node["rdma_reassembled"] == 0 for node in nodes)'
    eventually nothing_is_connected
}

# Long runs are written from where they lie. This kernel pins none that userfaultfd protects.
check_rdma_one_copy() {
    exchange 2 env OPENPOP_MPROTECT=1
    expect_stats 'all(node["rdma_unstaged"] > 2048 * node["pages_out"] and not node["rdma_reassembled"] for node in nodes)'
}

check_rdma_fork_and_exec() {
    exchange 2 sh -c '"$@" children' sh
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

    mv lib/openpop/openpop-fabric .
    trap 'mv openpop-fabric lib/openpop' EXIT
    "${job[@]}" --stats "$STATS" ./placed cpus >/dev/null
    expect_stats 'transport == "tcp"'
    expect_failure 125 "cannot load openpop-fabric" "${job[@]}" --transport rdma true
}

# Root may lock any amount.
check_rdma_locked_memory() {
    exchange 2 env OPENPOP_SHARDS=1 prlimit --memlock=0:$((256 << 10)) "${WITHOUT_ROOT[@]}"
    expect_stats 'all(node["rdma_reassembled"] for node in nodes)'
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
}

kill_node() {
    kill -KILL "${NODES[$1]}"
}

check_rdma_dead_node() {
    expect_end "node 1 (guest) " kill_node 1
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
