#!/bin/bash
# Programs with known faults draw the right finding, at the right line, and no other. The times are fixed.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/report/support.sh
. "$TOP_SRCDIR/testsuite/tools/report/support.sh"
require_cluster

line_of() {
    grep -n "@$1 " "$TOP_SRCDIR/testsuite/tools/report/known.c" | cut -d: -f1
}

trace_job "$KNOWN" false
expect_report 'kinds == ["false_sharing"]' 'at(findings[0]["places"][0]) == "false"' 'findings[0]["data"] == "counts"' \
    '"byte 0 at" in findings[0]["evidence"].split("node 1")[0] and "byte 8 at" in findings[0]["evidence"]' \
    'at(busiest(lines)["place"]) == "false"' \
    '[busiest(data)[key] for key in ("name", "kind", "bytes", "cause")] == ["counts", "global", 4096, "false sharing"]' \
    'busiest(pages)["data"] == "counts" and version == 1 and complete and notes == []' 'all(node["faults"] > 0 for node in nodes)' \
    '[sum(counts) for counts in faults_over_time] == [node["faults"] for node in nodes]' \
    'decisions[0]["decision"] == "all nodes" and "spread" in decisions[0]["reason"]'
expect_contains "$(report_text --top 1)" " this: false sharing of 'counts' at known.c:"
with_work 100000000
expect_report 'kinds == []'

"$PROGRAMS/tools/report/turns" run.trace
expect_report 'kinds == ["false_sharing"]'

trace_job "$KNOWN" heap
expect_report 'kinds == ["false_sharing"]' 'at(findings[0]["places"][0]) == "heap"' \
    'busiest(data)["kind"] == "heap" and at(busiest(data)["site"]) == "allocation"'

trace_job "$KNOWN" true
expect_report 'kinds == ["true_sharing"]' 'at(findings[0]["places"][0]) == "true"' 'findings[0]["data"] == "total"'

trace_job "$KNOWN" splits
expect_report 'kinds == ["different_splits"]' '{at(place) for place in findings[0]["places"]} == {"first-split", "second-split"}' \
    'busiest(data)["cause"] == busiest(lines)["cause"] == "different splits"' \
    '"schedule" not in findings[0]["advice"]'

OPENPOP_PREFETCH=false trace_job "$KNOWN" mixed
expect_report '{(item["data"], "schedule(static)" in item["advice"]) for item in findings if item["kind"] == "different_splits"} == {("field", False), ("result", True)}'

trace_job "$KNOWN" reduction
expect_report 'at(finding("reduction")["places"][0]) == "reduction"' 'not any("use a reduction" in item["advice"] for item in findings)'

OPENPOP_READ_AHEAD=0 trace_job "$KNOWN" random
expect_report 'kinds == ["first_transfer"]' '"in no order" in findings[0]["advice"] and "split" not in findings[0]["advice"]' \
    "findings[0]['data'].endswith(' via known.c:$(line_of table)')"
OPENPOP_READ_AHEAD=0 trace_job "$KNOWN" sweep
expect_report 'kinds == ["first_transfer"]' '"same split" in findings[0]["advice"]'

trace_job "$KNOWN" inlined
expect_report 'kinds == ["false_sharing"]' "findings[0]['places'][0]['text'] == 'header.h:3 via known.c:$(line_of inlined)'"

trace_job "$KNOWN" tasks
with_work 1000000000 1000
expect_report '"It creates tasks" in verdict[-1] and "schedule" not in verdict[-1]'
trace_job "$KNOWN" uneven
with_work 1000000000 1000
expect_report '"schedule(dynamic)" in verdict[-1]'

cp "$KNOWN" renamed
trace_job ./renamed false
while read -r symbol name; do
    objcopy --redefine-sym "counts=$symbol" "$KNOWN" renamed
    expect_report "findings[0]['data'] == '$name'"
done <<'NAMES'
_ZZL9conj_gradPiS_PdE1d conj_grad::d
_ZN12_GLOBAL__N_15tableE table
_ZN4GridISt6vectorIdSaIdEEE5cellsE Grid<...>::cells
_ZZNK4GridclEiE5cache Grid::operator()::cache
_ZZN4GridlsEiE5cache Grid::operator<<::cache
_Z3addIlESt6vectorIT_SaIS1_EEi add<long>
NAMES

trace_job "$KNOWN" exchange
expect_report 'kinds == ["exchange"]' '[at(place) for place in findings[0]["places"]] == ["producer", "consumer"]'

trace_job "$KNOWN" libc
expect_report 'kinds == ["different_splits"]' 'at(busiest(lines)["place"]) == "memset"' \
    'busiest(lines)["place"]["inside"] in ("memset", "libc.so.6")'

trace_job "$KNOWN" serial
expect_report 'kinds == ["serial_access"]' 'at(findings[0]["places"][0]) == "serial"'

trace_job "$KNOWN" tiny
expect_report 'kinds == ["tiny_regions"]' 'at(findings[0]["places"][0]) == "tiny"' 'regions[0]["calls"] == 1000'
with_work 100000000
expect_report 'kinds == []'

trace_job "$KNOWN" single
# The block's data follow it, if it changes nodes.
expect_report 'set(kinds) - {"true_sharing"} == {"single"}' 'at(finding("single")["places"][0]) == "single"'
with_work 100000000
expect_report 'kinds == []'

trace_job "$KNOWN" calls
expect_report 'kinds == ["system_calls"]' 'at(findings[0]["places"][0]) == "calls"'
with_work 1000000000
expect_report 'kinds == []'

trace_job "$KNOWN" printing
expect_report 'finding("moving_threads")["data"] == "field"' 'at(finding("moving_threads")["places"][0]) == "printing"'

trace_job "$KNOWN" lock
expect_report 'at(finding("synchronisation")["places"][0]) == "lock"' \
    '"critical" in finding("synchronisation")["advice"] and "tasks" not in finding("synchronisation")["advice"]'

trace_job "$KNOWN" neighbours
expect_report 'kinds == ["false_sharing"]' '"hits" in findings[0]["title"] and "misses" in findings[0]["title"]'

OMP_SCHEDULE=hetprobe trace_job "$KNOWN" probed
expect_report '[(item["subject"], at(item["place"])) for item in decisions] == [("region", "probed"), ("loop", "probed")]'

trace_job "$KNOWN" master
expect_report 'kinds == []' 'nodes[1]["faults"] > 0'

trace_job "$KNOWN" clean
with_work 1000000
expect_report 'kinds == []' '[domain["node"] for domain in domains if domain["work_ns"] > 0] == [0, 1]'

trace_job "$PROGRAMS/tools/report/templates"
expect_report 'sorted(kinds) == ["false_sharing", "true_sharing"]' \
    'at(finding("false_sharing")["places"][0]) == "update"' \
    'finding("false_sharing")["places"][0]["function"].startswith("void tally::add<long>(std::vector<")' \
    'finding("true_sharing")["data"] == "tally::Shared<long>::total"' \
    'at(next(item for item in data if item["kind"] == "heap")["site"]) == "vector"'
expect_contains "$(report_text --top 1 --html page.html)" "And 1 more finding, which --top shows"
expect_equal "$(grep -c '<li><h3>' page.html)" 1 "findings on the page under --top 1"
expect_equal "$("$OPENPOP" report --top 1 --json run.trace | grep -c '"advice"')" 1 "findings in JSON under --top 1"

(ulimit -c 0 && ! trace_job "$KNOWN" crash) || fail "the program did not crash"
expect_report 'not complete and "cut short" in notes[0]' 'kinds == ["false_sharing"]'

trace_odd_names
expect_report 'kinds == ["false_sharing"]' \
    'findings[0]["data"] == "</script><b id=injected>\"\x27\\\x1b[2J\a\\xff\x9b\u202e\xe9"' \
    'busiest(lines)["place"]["file"].endswith("</script><img src=x onerror=alert(1)> \"\x27&amp;\x1b[31m.c")' \
    'command.endswith("odd line\nbreak</title><!--")'
"$OPENPOP" report --html page.html --timeline timeline.json run.trace >report.txt
expect_equal "$(stat -c %a real.trace page.html timeline.json | xargs)" "600 600 600" "the modes"
expect_contains "$(cat report.txt)" '\x1b[2J\x07\xff\xc2\x9b\xe2\x80\xaeé'
python3 - report.txt report.json page.html <<'PYTHON'
import json
import sys

for name in sys.argv[1:]:
    with open(name, encoding="utf-8") as file:
        text = file.read()
    assert text.replace("\n", "").isprintable(), name
assert text.count("</script>") == 1 and text.count("</title>") == 1 and "<b id" not in text and "<img" not in text
with open("timeline.json", encoding="utf-8") as file:
    assert "alert(1)" in str(json.load(file))
PYTHON
