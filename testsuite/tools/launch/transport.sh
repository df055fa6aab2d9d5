#!/bin/bash
# --transport on a machine without an RDMA device. testsuite/full/in-guest-rdma.sh has one.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
. "$TOP_SRCDIR/testsuite/support/stats.sh"
require_cluster

job=("$OPENPOP" run --placement spread --stats "$STATS")
program=("$PROGRAMS/node/coherence/sharing" straddling)

expect_failure 125 "--transport cannot be 'udp': use auto, tcp or rdma" "${job[@]}" --transport udp true
"${job[@]}" -n 2 --transport tcp "${program[@]}"
expect_stats 'transport == "tcp"' 'nodes[1]["pages_in"]'
"${job[@]}" -n 1 --transport rdma "$PROGRAMS/support/which-runtime"
expect_stats 'transport is None'

if compgen -G '/sys/class/infiniband_verbs/uverbs*' >/dev/null; then exit 0; fi
cause="there is no RDMA device"
grep -q '^#define OPENPOP_RDMA' "$TOP_BUILDDIR/config/config.h" || cause="openpop was built without RDMA support"
expect_failure 125 "$cause" "${job[@]}" -n 2 --transport rdma true
OPENPOP_TRANSPORT=rdma expect_failure 125 "$cause" "${job[@]}" -n 2 true

# Without a device, auto takes TCP and loads nothing.
LD_DEBUG=files LD_DEBUG_OUTPUT=$SCRATCH/loaded "${job[@]}" -n 2 "${program[@]}"
expect_stats 'transport == "tcp"' 'nodes[1]["pages_in"]'
grep -q libsodium "$SCRATCH"/loaded.* || fail "the loader's log lacks the launcher"
if grep 'librdmacm\|libibverbs' "$SCRATCH"/loaded.*; then fail "rdma-core was loaded"; fi

# A device that sysfs lists but that does not work: each node loads rdma-core beside the program, and gives up.
grep -q '^#define OPENPOP_RDMA' "$TOP_BUILDDIR/config/config.h" && unshare --map-root-user --mount true || exit 0
with_a_dead_device() {
    unshare --map-root-user --mount sh -c \
        'mount -t tmpfs none /sys/class && mkdir -p /sys/class/infiniband_verbs/uverbs0 && exec "$@"' sh "$@"
}
with_a_dead_device "${job[@]}" -n 2 "${program[@]}"
expect_stats 'transport == "tcp"' 'nodes[1]["pages_in"]'
expect_failure 125 "cannot use RDMA: " with_a_dead_device "${job[@]}" -n 3 --transport rdma true
