#!/bin/bash
# The page in headless Chromium: its charts are drawn, every column sorts, and names stay text.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/report/support.sh
. "$TOP_SRCDIR/testsuite/tools/report/support.sh"
command -v chromium >/dev/null || skip "chromium is missing: install Debian's chromium"

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --user-data-dir="$SCRATCH/browser")
# It refuses to run as root otherwise.
((EUID != 0)) || flags+=(--no-sandbox)

# expect_page WIDTH CONDITION...: Python expressions on what probe.js sees in the page of run.trace.
expect_page() {
    "$OPENPOP" report --html page.html run.trace >/dev/null
    { cat page.html && echo "<script>$(cat "$TOP_SRCDIR/testsuite/tools/report/probe.js")</script>"; } >probed.html
    HOME=$SCRATCH chromium "${flags[@]}" --window-size="$1,900" --dump-dom "file://$SCRATCH/probed.html" >dom.html 2>browser.log ||
        fail "chromium failed: $(cat browser.log)"
    python3 - 'problems == []' 'foreign == 0 and scripts == 2' 'not too_wide' "${@:2}" <<'PYTHON'
import json
import re
import sys
import urllib.parse

with open("dom.html", encoding="utf-8") as file:
    found = re.search(r'<body data-seen="([^"]*)"', file.read())
assert found, "the probe did not finish"
seen = json.loads(urllib.parse.unquote(found[1]))
for condition in sys.argv[1:]:
    if not eval(condition, dict(seen)):
        sys.exit(f"not true: {condition}\nin: {seen}")
PYTHON
}

"$PROGRAMS/tools/trace/synthesize" run.trace 30000 1 4096
expect_page 1200 'reordered > 40' 'bars == [120] * 4' 'squares > 100' 'domains == 4' '"True sharing of heap" in text'

require_cluster
trace_odd_names
expect_page 500 'len(bars) == 2 and min(bars) > 0' 'squares > 0' \
    '"False sharing of \x27</script><b id=injected>\"\x27\\\\x1b[2J\\x07\\xff" in text' \
    '"<img src=x onerror=alert(1)> \"\x27&amp;\\x1b[31m.c:6" in text' '"line\\x0abreak</title><!--" in text'
