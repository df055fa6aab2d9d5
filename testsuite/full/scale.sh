#!/bin/bash
# The counts of docs/performance.md, on small cases.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
MAKEFLAGS='' make -s -C "$TOP_BUILDDIR" -j"$(nproc)" scale

scale() { "$TOP_SRCDIR/benchmarks/scale/scale.py" "$TOP_BUILDDIR" "$@"; }

# expect_row OPERATION CONDITION: in awk, on the cells $2, $3 and so on of its row in `table`.
expect_row() {
    tr -d '|%' <<<"$table" | awk "\$1 == \"$1\" && $2 { found = 1 } END { exit !found }" || fail "$1: $2 in $table"
}

# Two domains pass one word back and forth. Each pass takes the other's copy away, and is then fetched.
cat >"$SCRATCH/pass.c" <<'END'
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include "caches.h"
_Alignas(64) _Atomic int passes;
int main(int argc, char **argv)
{
#pragma omp parallel num_threads(2)
    {
        int self = omp_get_thread_num();
        caches_join(self, 2, self * (argc - 1));
        for (int next = self;; next += 2) {
            while (passes != next)
                caches_pause();
            if (next == 1000) {
                printf("%lu\n", caches_transfers());
                exit(0);
            }
            caches_work(1000);
            passes = next + 1;
        }
    }
}
END
counter=$TOP_BUILDDIR/benchmarks/scale
gcc -O1 -fopenmp -fsanitize=thread --param tsan-instrument-func-entry-exit=0 -I"$TOP_SRCDIR/benchmarks/scale" \
    -c "$SCRATCH/pass.c" -o "$SCRATCH/pass.o"
gcc -fopenmp "$SCRATCH/pass.o" "$counter/caches.so" -Wl,-rpath,"$counter" -o "$SCRATCH/pass"
expect_equal "$("$SCRATCH/pass")" 0 "the transfers within one domain"
transfers=$("$SCRATCH/pass" apart)
((transfers >= 1990 && transfers <= 2010)) || fail "1000 passes made $transfers transfers"

table=$(scale transfers --threads 96 --operations parallel barrier reduction-lock reduction-tree)
# shellcheck disable=SC2016
for operation in parallel barrier reduction-lock reduction-tree; do
    # Each other domain must be heard and told, and the cost follows the domains instead of the threads.
    expect_row $operation '$3 == 4 && $4 >= 2 * ($3 - 1) && $4 <= 20 * $3 && $5 > 2 * $4'
done
table=$(scale transfers --threads 16 --operations reduction-atomic dynamic-4 dynamic-64 dynamic-512)
# shellcheck disable=SC2016
for operation in reduction-atomic dynamic-{4,64}; do
    # A few for each thread, however many iterations it has.
    expect_row "$operation" '$4 > 0 && $4 < 6 * $2'
done
# shellcheck disable=SC2016
expect_row dynamic-512 '$4 > 0 && 1.5 * $4 < $5'

require_cluster
table=$(scale messages --nodes 3 --operations barrier)
# Two for each node but the origin, though each has four threads.
# shellcheck disable=SC2016
expect_row barrier '$3 > 3.5 && $3 < 6'
table=$(scale messages --nodes 8 --operations reduction-tree)
# The start, the join, and a turn with the variable's page: about four for each node but the origin.
# shellcheck disable=SC2016
expect_row reduction-tree '$3 > 2 * 7 && $3 < 10 * 7'
