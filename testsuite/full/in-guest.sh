#!/bin/bash
# Run by guest.sh, in the machine that support/guest.sh describes.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
# shellcheck source=testsuite/full/in-guest-rdma.sh
. "$TOP_SRCDIR/testsuite/full/in-guest-rdma.sh"

# A copy that any user can reach, wherever the build is.
chmod 755 "$SCRATCH"
cd "$SCRATCH"
cp -a "$TOP_BUILDDIR"/{bin,lib} "$PROGRAMS"/{full/placed,full/exchange,runtime/abi/report} .
# An emulated CPU that spins keeps a real one from the CPU that it waits for.
export OMP_WAIT_POLICY=passive

# expect_masks MASKS NAME=VALUE...: each thread's CPUs, in hexadecimal.
expect_masks() {
    expect_equal "$(preloaded "${@:2}" ./placed masks)" "$1" "the masks"
}

expect_masks_on_both() {
    expect_equal "$(env "${@:2}" ./placed masks)" "$1" "libgomp's masks with ${*:2}"
    expect_masks "$@"
}

check_places() {
    expect_masks_on_both 'ff ff ff ff ff ff ff ff'
    expect_masks_on_both '01 02 04 08 10 20 40 80' OMP_PROC_BIND=true
    expect_masks_on_both '01 10' OMP_PLACES=threads OMP_PROC_BIND=spread OMP_NUM_THREADS=2
    expect_masks_on_both '03 0c 30' OMP_PLACES=cores OMP_PROC_BIND=close OMP_NUM_THREADS=3
    expect_masks_on_both '03 03 03' OMP_PLACES=cores OMP_PROC_BIND=master OMP_NUM_THREADS=3
    expect_masks_on_both '03 03 0c 0c' OMP_PLACES='cores(2)' OMP_NUM_THREADS=4
    expect_masks_on_both '0f 0f f0 f0' OMP_PLACES=sockets OMP_NUM_THREADS=4
    expect_masks_on_both '0f f0' OMP_PLACES=numa_domains OMP_NUM_THREADS=2
    # libgomp 12 finds only the first of the caches.
    expect_masks '0f f0' OMP_PLACES=ll_caches OMP_NUM_THREADS=2
    expect_masks_on_both '11 22 88' OMP_PLACES='{0:2:4}:4,!{2,6}' OMP_NUM_THREADS=3
    expect_masks_on_both '80 02 08 20' GOMP_CPU_AFFINITY='7 1-5:2' OMP_NUM_THREADS=4
    expect_masks_on_both 'ff ff' OMP_PLACES=cores OMP_PROC_BIND=false OMP_NUM_THREADS=2
    expect_masks_on_both '02 0c 40 02' OMP_PLACES=cores OMP_PROC_BIND=close OMP_NUM_THREADS=4 taskset -c 1-3,6
}

check_nested_places() {
    local settings
    for settings in 'OMP_PLACES=threads OMP_PROC_BIND=spread,close' 'OMP_PLACES=cores OMP_PROC_BIND=close,spread'; do
        read -ra settings <<<"$settings"
        env "${settings[@]}" ./report bindings fresh >theirs
        preloaded "${settings[@]}" ./report bindings >ours
        diff theirs ours || fail "not as on libgomp: ${settings[*]}"
    done
}

check_domains() {
    local kind
    expect_masks '0f 0f 0f 0f f0 f0 f0 f0' OMP_PLACES=domains
    expect_masks '0f 0f' OMP_PLACES='domains(1)' OMP_NUM_THREADS=2
    for kind in auto numa socket l3; do
        expect_masks '0f 0f 0f 0f f0 f0 f0 f0' OPENPOP_DOMAINS=$kind
    done
    expect_masks 'ff ff' OPENPOP_DOMAINS=kind OMP_NUM_THREADS=2
    expect_masks '03 03 fc fc fc fc fc fc' OPENPOP_DOMAINS='{0:2},{2:6}'
    expect_masks 'c0 07 38' OPENPOP_DOMAINS='{6,7},{0:3},{3:3}' OMP_PLACES=domains OMP_NUM_THREADS=3
    expect_masks '08 70 70 70' OPENPOP_DOMAINS=numa taskset -c 3-6
    expect_masks 'ff ff' OPENPOP_DOMAINS=numa OMP_PROC_BIND=false OMP_NUM_THREADS=2
    preloaded OMP_PLACES=threads "$PROGRAMS/runtime/team/process" binding
}

check_memory() {
    preloaded OPENPOP_DOMAINS=numa ./placed openpop_alloc
    preloaded OPENPOP_DOMAINS='{4:4},{0:2},{2:2}' ./placed openpop_alloc
    preloaded LD_PRELOAD="$LIBDIR/libopenpop-malloc.so" OMP_PLACES=domains ./placed malloc
    # First touch alone does not pass that check.
    expect_failure 1 "numa_node_of" preloaded OMP_PLACES=domains ./placed malloc
}

# in_group COMMAND...: runs it in the control group whose folder is $group.
in_group() (
    echo "$BASHPID" >"$group/cgroup.procs"
    "$@"
)

check_quota() {
    local group=/sys/fs/cgroup/outer/inner
    mkdir -p $group
    echo +cpu | tee /sys/fs/cgroup/{,outer/}cgroup.subtree_control >/dev/null
    echo '250000 100000' >$group/cpu.max
    in_group expect_masks 'ff ff ff ff ff ff ff ff'
    in_group expect_masks 'ff ff ff ff ff' OMP_NUM_THREADS=5
    local -x OMP_DYNAMIC=true
    in_group expect_masks 'ff ff ff'
    # As a container sees it.
    in_group expect_masks 'ff ff ff' unshare --cgroup --mount \
        sh -c 'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"' sh
    echo '200000 100000' >/sys/fs/cgroup/outer/cpu.max
    in_group expect_masks 'ff ff'

    # Version 1 can have the controller once version 2 has let it go.
    rmdir $group /sys/fs/cgroup/outer
    echo -cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkdir v1
    eventually mount -t cgroup -o cpu none v1
    group=v1/job
    mkdir $group
    echo 400000 >$group/cpu.cfs_quota_us
    in_group expect_masks 'ff ff ff ff'
    umount v1
}

# check_job [WRAPPER...]
check_job() {
    local job=("$@" bin/openpop run -n 2 --placement spread --transport tcp)
    echo "+ ${job[*]}" >&2
    STATS=$(mktemp -d -p "$SCRATCH")/stats.json
    chmod 777 "${STATS%/*}"
    expect_equal "$("${job[@]}" --stats "$STATS" ./placed sum)" "$(./placed sum)" "the sum"
    expect_stats 'len(nodes) == 2 and all(n["threads"] == 4 and n["faults"] and n["pages_in"] for n in nodes)'
    expect_equal "$("${job[@]}" ./placed cpus)" '01 02' "the NUMA nodes that each node's threads ran on"
}

# starves STATUS NODE COMMAND...: the command's job needs more memory on that node than $group has.
starves() {
    local status=0
    echo "+ ${*:3}" >&2
    "${@:3}" --placement spread "$PROGRAMS/node/coherence/hungry" "$2" 200 2>said || status=$?
    expect_equal "$status $(grep -v Killed said)" \
        "$1 openpop: node $2 ($HOSTNAME) ran out of memory and was killed: its control group may use 20 MiB" "the end"
    eventually grep -qx 'populated 0' "$group/cgroup.events"
}

check_memory_running_out() {
    local group=/sys/fs/cgroup/small
    mkdir $group
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    echo 20M >$group/memory.max
    # An ssh whose machine is that group.
    # shellcheck disable=SC2016
    printf 'echo $$ >%s/cgroup.procs\nexec sh -c "${*: -1}"\n' $group >ssh
    starves 125 1 bin/openpop run --ssh 'bash ssh' --interface lo --hosts 127.0.0.1,small
    # RDMA's libraries and rings would fill the group before the program does.
    starves 137 0 in_group bin/openpop run -n 2 --transport tcp
    rmdir $group
}

check_arrivals() {
    # shellcheck disable=SC2016
    echo 'exec sh -c "${*: -1}"' >ssh
    bin/openpop run --ssh 'bash ssh' --interface lo --hosts 127.0.0.1,other --placement spread --transport tcp \
        ./placed arrivals
}

check_job_without_root() {
    check_job "${WITHOUT_ROOT[@]}"
}

[[ $(rdma link show) == *rxe0/1\ state\ ACTIVE* ]] || fail "the guest has no RDMA device"
checks=(check_places check_nested_places check_domains check_memory check_quota)
[[ ! -f lib/openpop/libopenpop-cluster.so ]] || checks+=(check_job{,_without_root} check_{arrivals,memory_running_out})
if [[ ! -f $PROGRAMS/full/strangers ]]; then
    echo "SKIP: RDMA, which this build lacks"
elif [[ ! -f /etc/libibverbs.d/rxe.driver ]]; then
    echo "SKIP: RDMA, which needs Debian's ibverbs-providers"
else
    checks+=(keep_to_two_cpus check_rdma_{bulk,one_copy,fork_and_exec,choice,locked_memory,connecting,dead_node})
    checks+=(check_rdma_{cluster_tests,cut_link})
fi
[[ -z ${GUEST_CHECKS-} ]] || read -ra checks <<<"$GUEST_CHECKS"

# A boot is slow, so every check runs even if an earlier one fails. Left of ||, a subshell would lose `set -e`.
status=0
for check in "${checks[@]}"; do
    echo "== $check (at $SECONDS s)"
    $check &
    wait $! || status=1
done
((status == 0))
