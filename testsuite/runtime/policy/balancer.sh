#!/bin/bash
# --balance and weighted static loops. Speeds are given wherever a result depends on them.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"

program=$PROGRAMS/runtime/policy/balanced
read -ra cpus < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
((${#cpus[@]} >= 2)) || skip "needs two CPUs"
a=${cpus[0]} b=${cpus[1]}
taskset -cp "$a,$b" $$ >/dev/null

# expect WANTED QUESTION [NAME=VALUE...]
expect() {
    local found
    found=$(preloaded OPENPOP_STATS="$STATS" "${@:3}" "$program" "$2")
    expect_equal "$found" "$1" "the $2"
}

"$OPENPOP" run --balance --stats "$STATS" "$program" domains
expect_stats 'balance["team_size"] == regions[0]["team_size"]'
[[ $(<"$STATS") != *"CPU quota"* ]] || skip "the CPU quota is below two"
expect_stats '"measurement" in balance["reason"]' "sorted(c['cpu'] for c in balance['cpus']) == [$a, $b]" \
    'sum(c["threads"] for c in balance["cpus"]) == balance["team_size"]'
expect_equal "$("$OPENPOP" run --balance=false printenv OPENPOP_BALANCE)" false "--balance=false"
expect_failure 125 "--balance cannot be 'often': use true or false" "$OPENPOP" run --balance=often true

export OPENPOP_DOMAINS="{$a},{$b}"
expect "800 400" weights OPENPOP_SPEEDS=2,1
expect "600 600" weights
expect_stats '"balance" not in globals()'
for test in runtime/loop/order runtime/abi/kmp_calls; do
    preloaded OPENPOP_SPEEDS=2,1 OMP_NUM_THREADS=5 "$PROGRAMS/$test"
done

export OPENPOP_BALANCE=true
expect "$a $a $b" cpus OPENPOP_SPEEDS=2,1
expect_stats 'balance["decision"] == "by speed" and balance["gain"] == 1.5 and "50%" in balance["reason"]'
expect "$b $b $b $a" cpus OPENPOP_SPEEDS=1,3
expect "$a $b" cpus OPENPOP_SPEEDS=1,1
expect_stats 'balance["decision"] == "one each"'
expect "$b $a" cpus OPENPOP_SPEEDS=1,2 OMP_NUM_THREADS=2
expect "0 0 0 0 1 1" domains OPENPOP_SPEEDS=2,1 OMP_NUM_THREADS=6
expect "$a $b" cpus OPENPOP_SPEEDS=1,3 OMP_PLACES="{$a},{$b}"
expect_stats 'balance["decision"] == "off" and "OMP_PLACES" in balance["reason"]'
expect "400 400 400" weights OPENPOP_SPEEDS=2,1
expect "800 400" weights OPENPOP_SPEEDS=2,1 OMP_NUM_THREADS=2
preloaded OPENPOP_SPEEDS=2,1 "$PROGRAMS/runtime/team/regions"
expect "$b $b $b" trial OPENPOP_SPEEDS=1,2
expect_stats 'shrinking["decision"] == "kept"'
expect "" sizes OPENPOP_SPEEDS=2,1 OMP_DYNAMIC=true
expect_stats 'shrinking["team_size"] == 1'
export OPENPOP_REMEMBER=$SCRATCH/kept
expect "$a $a $b" cpus OPENPOP_SPEEDS=2,1
sed -i '/^program/a unshared' "$OPENPOP_REMEMBER"
for _ in first second; do
    expect "$a $b" cpus OPENPOP_SPEEDS=3,1
    expect_stats 'balance["decision"] == "one each" and "earlier run" in balance["reason"]'
done
unset OPENPOP_REMEMBER
# This sanitizer holds signals back.
[[ $(ldd "$program") == *libtsan* ]] || expect "300 300" relay OPENPOP_SPEEDS=4,1 OMP_NUM_THREADS=2

unset OPENPOP_DOMAINS
require_cluster
in_a_job() {
    OPENPOP_SPEEDS=$1 "$OPENPOP" run -n 2 --placement "$2" --stats "$STATS" "$program" "$3"
}
expect_equal "$(in_a_job 1,2 spread domains)" "0 1 1" "the domains in a job"
expect_stats '[n["threads"] for n in nodes] == [1, 2] and nodes[1]["faults"]'
expect_equal "$(in_a_job 2,1 spread cpus)" "$a $a $b" "the CPUs in a job"
expect_equal "$(in_a_job 1,2 origin domains)" "0" "the domains on the origin"
expect_equal "$(OMP_NUM_THREADS=2 in_a_job 1,3 spread weights)" "300 900" "the weights in a job"
"$OPENPOP" run -n 2 --stats "$STATS" "$program" domains
expect_stats '"measurement" in balance["reason"] and nodes[1]["arrivals"]' \
    '[c["domain"] for c in balance["cpus"]] == [0, 1]'
