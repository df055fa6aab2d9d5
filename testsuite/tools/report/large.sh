#!/bin/bash
# Ten million faults on millions of pages take bounded memory, and show progress on a terminal only.
# shellcheck source=testsuite/support/common.sh
. "$TOP_SRCDIR/testsuite/support/common.sh"
# shellcheck source=testsuite/tools/report/support.sh
. "$TOP_SRCDIR/testsuite/tools/report/support.sh"

"$PROGRAMS/tools/trace/synthesize" run.trace 10000000 1 $((1 << 22))
python3 - "$OPENPOP" <<'PYTHON'
import contextlib
import json
import os
import re
import resource
import subprocess
import sys

terminal, its_end = os.openpty()
with open("report.json", "wb") as output:
    command = [sys.argv[1], "report", "--json", "--html", "page.html", "run.trace"]
    process = subprocess.Popen(command, stdout=output, stderr=its_end)
os.close(its_end)
shown = b""
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        shown += more
assert process.wait() == 0, shown

percentages = [int(number) for number in re.findall(rb"(\d+)%", shown)]
assert len(set(percentages)) > 20 and percentages == sorted(percentages) and percentages[-1] > 90, shown
assert shown.endswith(b"\r\x1b[K"), "the progress stays on the screen"

peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
print(f"the report took {peak_mib} MiB")
assert peak_mib < 160
assert os.path.getsize("page.html") < 500_000

with open("report.json", encoding="utf-8") as file:
    report = json.load(file)
assert report["faults"] == 10_000_000
hot = {0x7F0000000000 + 4096 * page for page in range(16)}
assert {int(page["address"], 16) for page in report["pages"][:16]} == hot
assert any("too many pages" in note for note in report["notes"])
PYTHON

"$PROGRAMS/tools/trace/synthesize" run.trace 300000
expect_equal "$("$OPENPOP" report run.trace 2>&1 >/dev/null)" "" "progress without a terminal"
