"""conditions.py REPORT CONDITION...: checks Python expressions on the fields of a JSON report.

They may also use `kinds`, those of the findings in order; `finding(KIND)`; `busiest(ROWS)`, the row with
the most faults; and `at(PLACE)`, the word
after '@' in a comment on the place's source line.
"""

import json
import re
import sys
from pathlib import Path


def at(place: dict[str, str]) -> str:
    lines = Path(place["file"]).read_text(encoding="utf-8").splitlines()
    mark = re.search(r"/\* @(\S+)", lines[int(place["line"]) - 1])
    return mark[1] if mark else ""


def main() -> None:
    report = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    findings = report["findings"]
    report["kinds"] = [finding["kind"] for finding in findings]
    report["finding"] = lambda kind: next(finding for finding in findings if finding["kind"] == kind)
    report["busiest"] = lambda rows: max(rows, key=lambda row: row["faults"])
    report["at"] = at
    for condition in sys.argv[2:]:
        if not eval(condition, report):
            sys.exit(f"not true: {condition}")


if __name__ == "__main__":
    main()
