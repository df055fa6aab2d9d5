#!/bin/bash
# The report of one machine, of binaries that lack names or have changed, and of traces that lack records.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/report/support.sh
. "$TOP_SRCDIR/testsuite/tools/report/support.sh"

# On an imaginary machine of two domains.
trace_here() {
    rm -f run.trace
    HWLOC_SYNTHETIC='package:2 core:1 pu:1' OPENPOP_DOMAINS=socket OPENPOP_TRACE=run.trace preloaded "$@" >output
}

# The second thread works until its clock shows more than 10 ms.
trace_here "$KNOWN" uneven
expect_report 'faults == 0 and lines == [] and kinds == []' 'at(regions[0]["place"]) == "uneven"' \
    'regions[0]["calls"] == 1 and regions[0]["team_size"] == 2' '[part["domain"] for part in region_domains] == [0, 1]' \
    'domains[1]["work_ns"] >= 1e7 and domains[0]["work_ns"] + domains[0]["barrier_ns"] >= 1e7' \
    'abs(regions[0]["imbalance"] - abs(2 * domains[1]["share"] - 1)) < 0.001' 'abs(sum(shares.values()) - 1) < 0.001'
expect_contains "$(report_text)" "with 2 threads on one machine"

trace_here "$KNOWN" nothing
expect_contains "$(report_text)" "ran no parallel region"

cp "$KNOWN" program
trace_here ./program uneven

objcopy --only-keep-debug "$KNOWN" program.debug
objcopy --strip-all --add-gnu-debuglink=program.debug "$KNOWN" program
expect_report 'at(regions[0]["place"]) == "uneven"' 'notes == []'

objcopy --strip-debug "$KNOWN" program
expect_report 'regions[0]["place"]["text"] == "uneven._omp_fn.0" and regions[0]["place"]["line"] is None' \
    '"add -g" in notes[0]'

# A server that would be asked for the missing debug information.
python3 - "$OPENPOP" <<'PYTHON'
import os
import select
import socket
import subprocess
import sys

with socket.create_server(("127.0.0.1", 0)) as server:
    asking = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "DEBUGINFOD_TIMEOUT": "1"}
    asking["DEBUGINFOD_CACHE_PATH"] = os.path.abspath("cache")
    subprocess.run([sys.argv[1], "report", "run.trace"], env=os.environ | asking, check=True)
    assert select.select([server], [], [], 0)[0] == [], "the report connected to a debuginfod server"
PYTHON

objcopy --strip-all "$KNOWN" program
expect_report 'regions[0]["place"]["text"].startswith("program+0x")' '"add -g" in notes[0]'

cp "$PROGRAMS/tools/report/templates" program
expect_report 'regions[0]["place"]["function"] is None and regions[0]["place"]["file"] is None' \
    '"/program has changed" in notes[0]' '[module["state"] for module in modules] == ["changed"]'

rm program
expect_report 'regions[0]["place"]["function"] is None' '"/program is gone" in notes[0]'
mkfifo program
expect_report '"/program is gone" in notes[0]'

"$PROGRAMS/tools/report/extremes" run.trace
expect_report 'not complete' 'dropped == {"faults": 1234, "other_records": 6, "heap_blocks": 78}' 'len(nodes) == 1024' \
    'faults == 2048' '[(item["name"], item["faults"]) for item in data if item["kind"] == "mapping"] == [("mmap from gone+0xff", 1024)]'
text=$(report_text --html page.html)
expect_contains "$text" "cut short"
expect_contains "$text" "dropped 1,234 faults and 6 other records"
expect_contains "$text" "left out 78 heap blocks"

"$PROGRAMS/tools/trace/synthesize" run.trace 30000 1 4096
expect_report 'faults == 30000 and complete' 'kinds[0] == "true_sharing"' 'len(lines) == 100' \
    'all([row["lost_ns"] for row in rows] == sorted((row["lost_ns"] for row in rows), reverse=True) for rows in (lines, data))'
expect_equal "$("$OPENPOP" report --top 3 run.trace | grep -c '^  heap from')" 3 "rows under --top 3"

expect_failure 125 "no trace given" "$OPENPOP" report --json
expect_failure 125 "one trace" "$OPENPOP" report run.trace other.trace
expect_failure 125 "unknown option '--jason'" "$OPENPOP" report --jason run.trace
expect_failure 125 "--html needs a value" "$OPENPOP" report run.trace --html
expect_failure 125 "--top cannot be '0'" "$OPENPOP" report --top 0 run.trace
expect_failure 125 "absent.trace" "$OPENPOP" report absent.trace
expect_failure 125 "page.html" "$OPENPOP" report page.html
expect_failure 125 "would overwrite the trace" "$OPENPOP" report --html run.trace page.html
expect_failure 125 "cannot write 'absent/page.html'" "$OPENPOP" report --html absent/page.html run.trace
# shellcheck disable=SC2016
expect_failure 125 "cannot write to standard output" sh -c '"$0" report run.trace >/dev/full' "$OPENPOP"

truncate -s -400000 run.trace
expect_report 'not complete and 0 < faults < 30000' '"cut short" in verdict[0] and "cut short" in notes[0]'
printf damage | dd of=run.trace bs=1 seek=5000 conv=notrunc status=none
expect_failure 125 "damaged" "$OPENPOP" report --html new.html run.trace
[[ ! -e new.html ]] || fail "a damaged trace got a page"

if readelf --dynamic "$OPENPOP" | grep -E 'libdw|libelf'; then fail "the openpop command itself needs those"; fi
