# shellcheck shell=bash disable=SC2034
# Sourced first by a test that needs several machines. It runs the test again in namespaces of its own, where this
# machine is `head` and n1, n2 and n3 have their own networks, host names and $SCRATCH/local. No packet leaves the
# namespaces, and every process in them ends with the test.
#
#   eth0   10.88.0.N, by name     eth1   fd88::N
PATH=$PATH:/usr/sbin:/sbin
NAMESPACES=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
if [[ ${IN_OWN_MACHINES-} != 1 ]]; then
    if ! command -v ip >/dev/null || ((EUID != 0)) || ! "${NAMESPACES[@]}" ip link add br0 type bridge; then
        echo "SKIP: making machines needs root, namespaces and iproute2" >&2
        exit 77
    fi
    IN_OWN_MACHINES=1 exec "${NAMESPACES[@]}" bash "$0"
fi

# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
for name in "${!SLURM_@}" "${!PMIX_@}" "${!OMPI_@}"; do unset "$name"; done
ip link set lo up
require_cluster
cd "$SCRATCH" || exit
export HOME=$SCRATCH TMPDIR=$SCRATCH OPENPOP_PLACEMENT=spread
SHARING=$PROGRAMS/node/coherence/sharing
declare -A MACHINE

# require_commands PACKAGES COMMAND...
require_commands() {
    local each
    for each in "${@:2}"; do
        command -v "$each" >/dev/null || skip "$each is missing: install $1"
    done
}

# on MACHINE COMMAND...
on() { nsenter --target "${MACHINE[$1]}" --net --uts --mount --wd="$PWD" "${@:2}"; }

is_ready() { [[ $(<"/proc/$1/comm") == sleep ]]; }

make_machines() {
    local i link
    mount -t tmpfs -o mode=755 run /run
    printf '127.0.0.1 localhost\n10.88.0.254 head\n' >hosts
    printf '10.88.0.%s n%s\n' 1 1 2 2 3 3 >>hosts
    printf '%s: files\n' passwd group shadow hosts >nsswitch.conf
    mount --bind hosts /etc/hosts
    mount --bind nsswitch.conf /etc/nsswitch.conf
    hostname head
    for link in 0 1; do ip link add br$link up address 02:00:00:00:00:0$link type bridge; done
    ip address add 10.88.0.254/24 dev br0
    ip address add fd88::254/64 dev br1 nodad
    mkdir local local-n{1,2,3}
    for i in 1 2 3; do
        unshare --net --uts --mount sh -c "hostname n$i && mount --bind local-n$i local && exec sleep infinity" &
        MACHINE[n$i]=$!
        eventually is_ready $!
        for link in 0 1; do
            ip link add n$i-$link up master br$link type veth peer name eth$link netns $!
        done
        on n$i ip -batch - <<END
link set lo up
link set eth0 up
link set eth1 up
address add 10.88.0.$i/24 dev eth0
address add fd88::$i/64 dev eth1 nodad
END
    done
}

# works NODES COMMAND...: runs a program under a command that ends with `openpop run` and its options.
works() {
    echo "+ ${*:2} (at $SECONDS s)" >&2
    rm -f "$STATS"
    "${@:2}" --stats "$STATS" "$SHARING" atomics </dev/null
    expect_work "$1"
}

expect_work() {
    expect_stats "len(nodes) == $1" 'all(node["faults"] and node["pages_in"] and node["threads"] for node in nodes)'
}

# processes_of FILE [MACHINE]: those that execute FILE.
processes_of() {
    local each
    for each in /proc/[0-9]*; do
        [[ $each/exe -ef $1 && (-z ${2-} || $each/ns/net -ef /proc/${MACHINE[$2]}/ns/net) ]] && echo "${each#/proc/}"
    done
    true
}

nothing_is_left() { [[ -z $(processes_of "$OPENPOP")$(processes_of "$SHARING") ]]; }

# start_endless COMMAND...: as `works`, but in the background. Sets JOB once all nodes have worked.
start_endless() {
    echo "+ $* (at $SECONDS s)" >&2
    rm -f out
    env --default-signal "$@" "$SHARING" endless >out 2>err </dev/null &
    JOB=$!
    eventually grep -qs running out
}

# stop_for_a_while MACHINE: a node that does nothing for longer than a --link-timeout of 2 is still there.
stop_for_a_while() {
    local stopped
    mapfile -t stopped < <(processes_of "$SHARING" "$1" && processes_of "$OPENPOP" "$1")
    kill -STOP "${stopped[@]}"
    sleep 3
    kill -CONT "${stopped[@]}"
    expect_equal "$(<err)" "" "the messages about a stopped node"
}

# expect_end STATUS [PART]: STATUS is a pattern. PART is in the job's one message.
expect_end() {
    local status=0
    wait "$JOB" || status=$?
    # shellcheck disable=SC2053
    [[ $status == $1 ]] || fail "the status is $status, not $1, after: $(<err)"
    eventually nothing_is_left
    (($# > 1)) || return 0
    expect_contains "$(<err)" "$2"
    expect_equal "$(grep '^openpop: ' err | grep -vc 'bound to one core')" 1 "the number of messages in '$(<err)'"
}
