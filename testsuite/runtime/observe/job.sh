#!/bin/bash
# `openpop run --trace` across nodes.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/trace/common.sh
. "$TOP_SRCDIR/testsuite/tools/trace/common.sh"
# shellcheck source=testsuite/node/process/shuffle.sh
. "$TOP_SRCDIR/testsuite/node/process/shuffle.sh"
require_cluster

cd "$SCRATCH"
job=("$OPENPOP" run -n 2 --placement spread --trace trace)

expect_failure 125 "cannot write the trace to 'missing/trace'" "$OPENPOP" run --trace missing/trace "$TRACED"
expect_failure 125 "another process is writing it" flock -o trace "${job[@]}" "$TRACED"
expect_failure 125 "both" "${job[@]}" --stats ./trace "$TRACED"

"${job[@]}" --stats stats.json "$TRACED" memory >"$SHOWN"
counted=$(python3 -c 'import json; print([node["faults"] for node in json.load(open("stats.json"))["nodes"]])')
# Thread 1 touches the second word of each place, and thread 0 the first. The exit may take a few more faults.
# Times on two nodes can be out by half a round trip, so a visit home may be listed after its end.
conditions=("all(0 <= sum(f.node == n and not f.flags & 64 for f in fault) - ${counted}[n] < 40 for n in (0, 1))")
for place in variable block mapping stack; do
    conditions+=("{(f.node, f.thread, f.address - $place) for f in fault if 0 <= f.address - $place < 16
                   and not f.flags & 4} == {(0, 0, 0), (1, 1, 8)}")
done
conditions=("${conditions[@]//$'\n'/ }")
expect_trace 'complete and start[0].node_count == 2 and total(dropped, "faults") == 0' "${conditions[@]}" \
    'all("contend" in source(f.code) and "contend" in source(f.region) for f in fault if f.address == block + 8)' \
    '{0, 1} <= {f.flags & 1 for f in fault} and any(f.flags & 2 for f in fault if f.address == variable)' \
    'all(f.ns > 0 for f in fault)' \
    'any(m.use == 0 and (m.address, m.size) == (block, 100000) and "memory" in source(m.callers[0]) for m in memory)' \
    'any(m.use == 1 and (m.address, m.size) == (mapping, 100000) for m in memory)' \
    '[m.thread for m in memory if m.use == 2 and 0 <= stack - m.address < m.size] == [0]' \
    'sorted(m.thread for m in memory if m.use == 2) == [0, 1]' \
    '{(block, 0), (mapping, 1)} <= {(r.address, r.use) for r in release}' \
    'sum(m.size == 24 for m in memory) + total(dropped, "thinned_blocks") >= 100000 > len(memory)' \
    'any("libresolv" in m.text and m.time < region[-1].time for m in module)' \
    'sorted((m.node, m.to, m.cause, m.detail) for m in migration if m.thread == 1) == [(0, 1, 5, 0), (1, 0, 1, 110)]' \
    'any((m.to, m.cause) == (1, 0) for m in migration)' \
    '{r.nodes for r in region} == {3} and total(share_total, "calls", node=1, domain=1, thread=1) == len(region)' \
    'any(d.subject == 2 and d.text.startswith("all nodes: ") for d in decision)'
: >"$SHOWN"

"$DUMP" "$TRACE" timeline | python3 -c '
import json, sys
events = json.load(sys.stdin)["traceEvents"]
assert {event["pid"] for event in events if event["name"] == "write fault"} == {1, 2}' || fail "in the timeline"

echo "Allocation sites are found through the languages' libraries." >&2
"${job[@]}" "$PROGRAMS/runtime/observe/objects" >"$SHOWN"
expect_trace 'all(any(m.address == address and m.node == node and
                      any("objects.cc" in source(c - 1) for c in m.callers) for m in memory)
                  for address, node in ((array, 0), (vector, 0), (remote, 1)))'
: >"$SHOWN"

OMP_SCHEDULE=hetprobe "$OPENPOP" run -n 2 --trace trace "$TRACED" probed
expect_trace '{0, 1, 2} <= {d.subject for d in decision}' 'any(f.node == 1 for f in fault)'

echo "Totals follow threads that move in mid-region, and all nodes use one clock." >&2
own_clocks=()
if unshare --user --map-root-user --time true; then
    own_clocks=(unshare --user --map-root-user env LD_PRELOAD="$PROGRAMS/node/process/own-clock.so:$PROGRAMS/node/process/shuffle.so")
fi
shuffled 3 "${own_clocks[@]}" "${job[@]}" -n 3 "$TRACED"
expect_trace 'any(f.node > 0 for f in fault) and any(m.cause == 4 and m.region for m in migration)' \
    'all(0 < r.time < end[0].time + 10e9 < 1000e9 for r in fault + share + migration)' \
    'total(share_total, "calls") == 2 and total(share_total, "barriers") == 80' \
    'total(region_total, "ns") >= region[0].ns > total(region_total, "ns") / 2'

echo "The trace starts on whichever node the first thread is." >&2
for ((seed = 0; seed < 32; seed++)); do
    shuffled $seed "${job[@]}" -n 3 "$TRACED"
    "$DUMP" "$TRACE" >/dev/null || fail "the trace of seed $seed does not open"
done
expect_trace complete

"${job[@]}" "$TRACED" children
expect_trace 'complete and start[0].text.endswith("children")' '[r.team_size for r in region] == [2, 2]'

for ending in _exit:3:complete crash:139:cut kill:137:cut; do
    IFS=: read -r how status state <<<"$ending"
    end_by "$how" "${job[@]}"
    expect_equal "$STATUS" "$status" "the status after $how"
    expect_trace "$state" '{f.node for f in fault} == {0, 1} and total(share_total, "barriers", node=1) == 40'
done

expect_survival "No space left on device" "${job[@]}" --trace /dev/full "$TRACED"
