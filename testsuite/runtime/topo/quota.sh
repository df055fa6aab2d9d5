#!/bin/bash
# CPU quotas and memory limits, read from made-up control group trees.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"

# put PATH LINE...
put() {
    mkdir -p "$(dirname "$SCRATCH/$1")"
    printf '%s\n' "${@:2}" >"$SCRATCH/$1"
}

expect_quota() {
    expect_equal "$("$PROGRAMS/runtime/topo/read_quota" "$SCRATCH")" "$@"
}

expect_quota none "without /proc"

put proc/self/cgroup 0::/jobs/mine
put proc/self/mountinfo '20 1 8:1 / / rw - ext4 /dev/sda1 rw' '30 20 0:26 / /v2 rw shared:4 - cgroup2 cgroup2 rw'
put v2/jobs/mine/cpu.max 'max 100000'
expect_quota none "version 2, unlimited"
put v2/jobs/mine/cpu.max '250000 100000'
expect_quota 3 "a fraction rounds up"
put v2/jobs/cpu.max '100000 50000'
expect_quota 2 "a tighter ancestor"
put v2/jobs/mine/cpu.max '1000 100000'
expect_quota 1 "less than one CPU"
put v2/jobs/mine/cpu.max '5000 0'
expect_quota 2 "a file that makes no sense"

put proc/self/cgroup 0::/
put v2/cpu.max '400000 100000'
expect_quota 4 "a container with its own namespace"

put proc/self/cgroup 5:cpuset:/other 4:cpu,cpuacct:/docker/abc/inner 0::/
put proc/self/mountinfo '30 20 0:26 / /v2 rw - cgroup2 cgroup2 rw' \
    '31 20 0:27 / /cpuset rw - cgroup cgroup rw,cpuset' \
    '32 20 0:28 /docker/ab /elsewhere rw - cgroup cgroup rw,cpu,cpuacct' \
    '33 20 0:28 /docker/abc /my\040cpu rw - cgroup cgroup rw,cpu,cpuacct'
for folder in cpuset elsewhere 'my cpu' 'my cpu/inner'; do
    put "$folder/cpu.cfs_period_us" 100000
    put "$folder/cpu.cfs_quota_us" 100000
done
put 'my cpu/cpu.cfs_quota_us' -1
put 'my cpu/inner/cpu.cfs_quota_us' -1
expect_quota none "version 1, unlimited"
put 'my cpu/cpu.cfs_quota_us' 600000
expect_quota 6 "version 1, in a container that sees part of the tree"
put 'my cpu/inner/cpu.cfs_quota_us' 500000
expect_quota 5 "version 1, below the mount"

put proc/self/mountinfo ' - cgroup cpu' 'x' ''
expect_quota none "a broken mount table"

expect_memory() {
    expect_equal "$("$PROGRAMS/runtime/topo/read_quota" "$SCRATCH" memory)" "$@"
}

expect_memory "0 -1" "without a count of kills"
put proc/vmstat 'pgfault 5' 'oom_kill 7'
expect_memory "0 7" "the machine's kills"
put proc/self/cgroup 0::/jobs/mine
put proc/self/mountinfo '30 20 0:26 / /v2 rw - cgroup2 cgroup2 rw'
put v2/jobs/memory.events 'oom 9' 'oom_kill 2' 'oom_group_kill 0'
put v2/jobs/memory.max 4096
put v2/jobs/mine/memory.max max
expect_memory "4096 2" "version 2"
put proc/self/cgroup 4:memory:/job 0::/
put proc/self/mountinfo '31 20 0:27 / /v1 rw - cgroup cgroup rw,memory'
put v1/job/memory.oom_control 'oom_kill_disable 0' 'under_oom 0' 'oom_kill 3'
put v1/job/memory.limit_in_bytes 9223372036854771712
expect_memory "0 3" "version 1, unlimited"
put v1/memory.limit_in_bytes 8192
expect_memory "8192 3" "version 1"
