"""Reads the picture of `openpop topology`, and prints what bindings.c should."""

import os
import re
import sys


def expand(ranges: str) -> list[int]:
    bounds = [part.split("-") for part in ranges.split(",")]
    return [number for ends in bounds for number in range(int(ends[0]), int(ends[-1]) + 1)]


def main() -> None:
    node = domain = ""
    items = r"^node (\d+)|- domain (\d+)|([\d-]+) (?:on \[([\d,-]+)\]|unbound)"
    for item in re.finditer(items, sys.stdin.read(), re.MULTILINE):
        node, domain = item[1] or node, item[2] or domain
        if item[3]:
            cpus = expand(item[4]) if item[4] else sorted(os.sched_getaffinity(0))
            for thread in expand(item[3]):
                print(thread, node, domain, *cpus)


main()
