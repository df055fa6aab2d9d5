#!/bin/bash
# openpop calibrate, and runs that use its file.
# shellcheck source=testsuite/support/common.sh
source "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/support/stats.sh
source "$TOP_SRCDIR/testsuite/support/stats.sh"

cd "$SCRATCH"
program=$PROGRAMS/runtime/policy/remember_program

# field NAME
field() {
    awk "/^$1 / { print \$2 }" measured
}

expect_contains "$("$OPENPOP" calibrate --help)" "--output FILE"
expect_failure 125 "-n cannot be '0': use a whole number from 1 to 1024" "$OPENPOP" calibrate -n 0
expect_failure 125 "OPENPOP_NODES cannot be 'x'" env OPENPOP_NODES=x "$OPENPOP" calibrate
expect_failure 125 "--output needs a value" "$OPENPOP" calibrate --output
expect_failure 125 "unknown option '--fast': use -n N" "$OPENPOP" calibrate --fast
expect_failure 125 "unexpected argument 'now'" "$OPENPOP" calibrate now
expect_failure 125 "to 'nowhere/file': No such file" "$OPENPOP" calibrate --output nowhere/file
expect_failure 125 "to '.': Is a directory" "$OPENPOP" calibrate --output .

report=$("$OPENPOP" calibrate --output measured)
expect_contains "$report" "median of $(awk '$2 == "to" && $4 == "ns" { sum += $5 } END { print sum }' <<<"$report") is"
expect_contains "$report" "spins for $(field spin_ns) ns"
expect_equal "$("$OPENPOP" run --calibration measured --stats "$STATS" "$program" 2>&1 >/dev/null)" "" "the warnings"
expect_stats "(waiting['decision'], waiting['spin_ns']) == ('calibrated', $(field spin_ns))"
expect_failure 0 "ignoring '$PWD/missing': No such file" "$OPENPOP" run --calibration missing "$program"
expect_failure 0 "for other nodes" \
    "$OPENPOP" run --calibration "$TOP_SRCDIR/testsuite/runtime/policy/calibration-1.txt" "$program"

require_cluster
report=$("$OPENPOP" calibrate -n 2 --output measured)
echo "$report"
(($(field fault_cost_ns) > 0 && $(field bytes_per_second) > 0)) || fail "the link was not measured"
if [[ $report != *"the nodes share CPUs"* ]]; then
    awk '/operations a byte/ { sweep = 1 } sweep && NF == 5 && $2 > 1 { points++ } END { exit points < 2 }' \
        <<<"$report" || fail "the sweep took no faults"
fi

# use FAULT_COST BREAK_EVEN: figures so large that no timing decides. Node 1 has the slow cores.
use() {
    awk -v cost="$1" -v even="$2" '
        /^domain/ { speeds = speeds ($2 ? " 0.25" : " 1") }
        /^fault_cost_ns/ { $2 = cost }
        /^break_even_ns/ { $2 = even }
        /^speeds/ { $0 = $1 speeds }
        { print }' measured >edited
    "$OPENPOP" run -n 2 --placement spread --calibration edited --stats "$STATS" "$program"
}
use 20000000000 0
expect_stats 'loops[0]["break_even_ns"] == 3 * 20 * 10**9 and min(loops[0]["iterations"]) > 0'
use 20000000000 70000000000
expect_stats 'loops[0]["break_even_ns"] == 70 * 10**9'
