#!/usr/bin/env python3
"""layers FOLDER: checks the includes below FOLDER/libopenpop and FOLDER/tools.

A folder may include only itself and those before it in its program's list. No modules may include one another
in a cycle; a module is a header and the source of the same name.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path


def folders(program: str, names: str) -> list[str]:
    return [f"{program}/{name}" for name in names.split()]


COMMON = folders("common", "arch base job freestanding model spin trace")
RUNTIME = COMMON + folders("runtime", "settings sync topo events heap policy task team loop observe abi")
NODE = COMMON + folders(
    "node", "linux transport coherence thread space collective trace process syscall entry"
)
LAUNCH = folders("tools/launch", "program supervisor bootstrap launchers")
TOOLS = RUNTIME + folders("tools", "command trace mesh fabric") + LAUNCH
TOOLS += folders("tools", "launch calibrate topology doctor report predict main")
FRONT = re.compile(r"runtime/abi/(\w+)/")


def folder_of(name: str) -> str:
    inner = "/".join(name.split("/")[:3])
    return inner if inner in LAUNCH else "/".join(name.split("/")[:2])


def objection(source: str, header: str) -> str | None:
    order = next(order for order in (RUNTIME, NODE, TOOLS) if folder_of(source) in order)
    if folder_of(header) not in order or ".." in header:
        return "is not in a folder of this program"
    if order.index(folder_of(header)) > order.index(folder_of(source)):
        return "is in a later folder"
    front, own = FRONT.match(header), FRONT.match(source)
    if front and (own[1] != front[1] if own else source.endswith(".h")):
        return "belongs to another front"
    return None


def check(top: Path) -> list[str]:
    problems = []
    needs: dict[str, set[str]] = {}
    for path in sorted([*top.glob("libopenpop/**/*.[chS]"), *top.glob("tools/**/*.[chS]")]):
        source = str(path.relative_to(top)).removeprefix("libopenpop/")
        if folder_of(source) not in NODE + TOOLS:
            problems.append(f"{source}: is in an unknown folder")
            continue
        for header in re.findall(r'^\s*#\s*include\s*"(.+\.h)"', path.read_text(), re.MULTILINE):
            if reason := objection(source, header):
                problems.append(f"{source}: {header} {reason}")
            if source[:-2] != header[:-2]:
                needs.setdefault(source[:-2], set()).add(header[:-2])
    while True:
        try:
            TopologicalSorter(needs).prepare()
            return problems
        except CycleError as error:
            cycle = error.args[1][::-1]
            problems.append("include cycle: " + " -> ".join(cycle))
            needs[cycle[0]].remove(cycle[1])


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(sys.argv[1]))) or 0)
