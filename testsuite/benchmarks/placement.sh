#!/bin/bash
# placement.py, on a stand-in for NPB's programs that notes how it was run.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
require_cluster
(($(nproc) >= 2)) || skip "needs two CPUs"
command -v python3 >/dev/null || skip "python3 is missing"

cd "$SCRATCH"
mkdir programs
gcc -fopenmp -x c - -o programs/lu.W <<'C'
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    FILE *log = fopen(getenv("LOG"), "a");
    glob_t kept;
    fprintf(log, "%s\n", getenv("OMP_NUM_THREADS") ? "one" : glob("../2.loopback", 0, NULL, &kept) ? "new" : "old");
    puts(getenv("WRONG") && threads > 1 ? "Verification = UNSUCCESSFUL" : "Verification = SUCCESSFUL");
}
C
cp programs/lu.W programs/lu.S
cp programs/lu.W programs/ep.S
export LOG=$SCRATCH/log
placement=(python3 -B "$TOP_SRCDIR/benchmarks/placement.py" --build "$TOP_BUILDDIR" programs --rounds 1)

shown=$("${placement[@]}" --only 'lu|ep' --json stored.json)
expect_equal "$(paste -sd' ' log)" "one new old one new old" "the runs, and whether decisions were on file"
for words in "| lu.W " "| ep.S " "The next run of NPB LU, over loopback" "over that of spread, loopback"; do
    expect_contains "$shown" "$words"
done
expect_equal "$(python3 -B "$TOP_SRCDIR/benchmarks/bench.py" show stored.json)" "$shown" "the stored tables"

WRONG=1 expect_failure 1 "FAILED (wrong result" "${placement[@]}" --only ep --goals 3
expect_failure 2 "not a list of numbers from 1 to 4" "${placement[@]}" --goals 5
expect_failure 2 "no program in programs is for those goals" "${placement[@]}" --only lu --goals 3

if unshare --net --map-root-user tc qdisc add dev lo root tbf rate 1gbit burst 256k latency 20ms 2>/dev/null; then
    expect_contains "$("${placement[@]}" --only ep --goals 3 --link both)" "Programs that scale, over 1 Gbit/s"
fi
