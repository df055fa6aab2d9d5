#!/bin/bash
# Private mappings of files, and memory that is untouched, locked, limited or given to a device.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
# shellcheck source=testsuite/node/syscall/job.sh
. "$TOP_SRCDIR/testsuite/node/syscall/job.sh"

in_each_setup run_in mapped_files
in_each_setup run_in residence
in_each_setup run_in sharing

# peak_kib COMMAND...: the most memory that any process of the command had.
peak_kib() {
    python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$@"
}

for mprotect in false true; do
    job=(env "OPENPOP_MPROTECT=$mprotect" timeout $((60 * SLOWNESS)) "$OPENPOP" run -n 2 --placement spread
        --stats "$STATS" "$PROGRAMS/node/syscall/residence" 2)
    peak=$(peak_kib "${job[@]}" untouched_memory)
    ((peak < 48 << 10)) || fail "reading 128 MiB of untouched memory took $peak KiB on a node"
    "${job[@]}" mappings_of_the_origin
    expect_stats '0 < nodes[0]["messages"] < 1000'
    "${job[@]}" temporary_arrays
    expect_stats '0 < nodes[1]["system_calls"] < 100'
    "${job[@]}" pinned_allocator
done

OPENPOP_STATS=$STATS run_in 3 residence mappings_of_two_nodes
expect_stats 'nodes[1]["messages"] < 100 and nodes[2]["messages"] > 500'

if [[ $(stat -f -c %T .) != @(tmpfs|ramfs) ]]; then
    OPENPOP_STATS=$STATS run_in 2 mapped_files unchanged_file
    expect_stats '40 <= nodes[1]["pages_in"] < 1000'
fi

(ulimit -S -v 400000 && ulimit -S -s "$(ulimit -H -s)" && in_each_setup run_in residence room_under_a_limit)
(ulimit -S -v 400000 && LD_PRELOAD=$LIBDIR/libopenpop-malloc.so run_in 1 residence room_under_a_limit)

if ((EUID == 0)); then
    in_each_setup run_in residence all_locked
fi
# A user namespace has no CAP_IPC_LOCK, and can have a /dev of its own.
if unshare -rm true 2>/dev/null; then
    export -f run_in
    export OPENPOP PROGRAMS SLOWNESS
    for setup in 2 2-mprotect; do
        unshare -r bash -c "run_in $setup residence lock_limit"
        unshare -rm bash -ec "mkdir -p dev/infiniband; touch dev/null dev/infiniband/uverbs0
            mount --bind /dev/null dev/null; mount --bind /dev/null dev/infiniband/uverbs0; mount --rbind dev /dev
            run_in $setup residence pinning_device"
    done
fi
