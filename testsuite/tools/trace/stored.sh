#!/bin/bash
# A trace of format version 1, from a job of two nodes, must open for ever. And the timeline is JSON.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/trace/common.sh
. "$TOP_SRCDIR/testsuite/tools/trace/common.sh"

TRACE=$TOP_SRCDIR/testsuite/tools/trace/version-1.trace
expect_trace 'complete and start[0].text == "./app memory" and len(fault) == 205' \
    'all((domain, module, migration, region, share, region_total, share_total, single_total, decision))' \
    'all((memory, release, dropped))'
# No field has moved.
expect_equal "$(sha256sum <"$SCRATCH/dump" | cut -c 1-16)" 5eb4b30d454b25ec "the digest of its records"

"$PROGRAMS/tools/trace/synthesize" "$SCRATCH/synthetic" 1500 1 512
"$DUMP" "$SCRATCH/synthetic" timeline | python3 -c '
import collections, json, sys
events = json.load(sys.stdin)["traceEvents"]
names = collections.Counter(event["name"] for event in events if event["ph"] == "X")
assert names["read fault"] + names["write fault"] == 1500, names
assert names["a\"b\\c\n\u00e9\ufffd"] == 10, names
assert sum(event["args"]["a second"] for event in events if event["ph"] == "C") == 1500 * 1000' ||
    fail "in the timeline"
