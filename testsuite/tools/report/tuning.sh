#!/bin/bash
# The example of docs/profiling.md draws the findings that the page shows, and its patch removes them.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/report/support.sh
. "$TOP_SRCDIR/testsuite/tools/report/support.sh"
command -v patch >/dev/null || skip "patch is missing"
require_cluster
PAGE=$TOP_SRCDIR/docs/profiling.md

cat "$TOP_SRCDIR/docs/collatz.c" >collatz.c
gcc -O2 -g -fopenmp collatz.c -o collatz
answer=$(on_libgomp ./collatz)
trace_job ./collatz
expect_equal "$(cat output)" "$answer" "the answer before the fix"
expect_report 'sorted(kinds) == ["false_sharing", "true_sharing"]' \
    "all(finding['title'] in open(${PAGE@Q}).read() for finding in findings)"

# shellcheck disable=SC2016
sed -n '/^```diff$/,/^```$/{/^```/!p}' "$PAGE" | patch collatz.c
gcc -O2 -g -fopenmp collatz.c -o collatz
trace_job ./collatz
expect_equal "$(cat output)" "$answer" "the answer after the fix"
with_work 100000000
expect_report 'kinds == [] and faults < 100' 'all(domain["work_ns"] > 0 for domain in domains) and len(domains) == 2'
