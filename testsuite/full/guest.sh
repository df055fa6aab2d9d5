#!/bin/bash
# What needs 8 CPUs, two NUMA nodes, a control group, an RDMA device or Debian's own kernel. See in-guest.sh.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/guest.sh
. "$TOP_SRCDIR/testsuite/support/guest.sh"

require_guest
in_guest env GUEST_CHECKS="${GUEST_CHECKS-}" RDMA_TESTS="${RDMA_TESTS-}" SEEDS="${SEEDS-}" \
    bash "$TOP_SRCDIR/testsuite/full/in-guest.sh"
