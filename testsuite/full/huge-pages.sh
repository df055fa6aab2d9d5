#!/bin/bash
# Shared memory gets huge pages when it is first swept, when the program asks, and once it has settled.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster

linux_is_at_least() {
    printf '%s\n' "$1" "$(uname -r)" | sort --check=quiet --version-sort
}

grep -qsv '\[never\]' /sys/kernel/mm/transparent_hugepage/enabled || skip "this system has no huge pages"
linux_is_at_least 6.3 || skip "this kernel cannot collapse pages safely"
cases=(settled)
if linux_is_at_least 6.18; then cases+=(sweep scattered); fi
for case in "${cases[@]}"; do
    echo "+ $case" >&2
    "$OPENPOP" run -n 2 --placement spread "$PROGRAMS/full/huge-pages" "$case"
done
