"""conditions.py REPORT CONDITION...: checks Python expressions on the fields of a JSON report.

They may also use `kinds`, those of the findings in order; `finding(KIND)`; and `at(PLACE)`, the word after '@' in a
comment on the place's source line.
"""

import json
import re
import sys


def at(place: dict[str, str]) -> str:
    with open(place["file"], encoding="utf-8") as source:
        mark = re.search(r"/\* @(\S+)", source.readlines()[int(place["line"]) - 1])
    return mark[1] if mark else ""


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        report = json.load(file)
    findings = report["findings"]
    report["kinds"] = [finding["kind"] for finding in findings]
    report["finding"] = lambda kind: next(finding for finding in findings if finding["kind"] == kind)
    report["at"] = at
    for condition in sys.argv[2:]:
        if not eval(condition, report):
            sys.exit(f"not true: {condition}")


if __name__ == "__main__":
    main()
