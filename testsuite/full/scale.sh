#!/bin/bash
# The counts of docs/scale.md, on small cases.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
MAKEFLAGS='' make -s -C "$TOP_BUILDDIR" -j"$(nproc)" scale

scale() { "$TOP_SRCDIR/benchmarks/scale/scale.py" "$TOP_BUILDDIR" "$@"; }

# expect_row OPERATION CONDITION: in awk, on the cells $2, $3 and so on of its row in `table`.
expect_row() {
    tr -d '|%' <<<"$table" | awk "\$1 == \"$1\" && $2 { found = 1 } END { exit !found }" || fail "$1: $2 in $table"
}

counted=(transfers --threads 96 --operations parallel barrier reduction-lock reduction-tree)
table=$(scale "${counted[@]}")
expect_equal "$(scale "${counted[@]}")" "$table" "a second count"
# shellcheck disable=SC2016
for operation in parallel barrier reduction-lock reduction-tree; do
    # Each other domain must be heard and told, and the cost follows the domains instead of the threads.
    expect_row $operation '$3 == 4 && $4 >= 2 * ($3 - 1) && $4 <= 20 * $3 && $5 > 2 * $4'
done
scale transfers --threads 16 --operations reduction-atomic dynamic-4 dynamic-64 dynamic-512

require_cluster
table=$(scale messages --nodes 3 --operations barrier)
# Two for each node but the origin, though each has four threads.
# shellcheck disable=SC2016
expect_row barrier '$3 > 3.5 && $3 < 6'
