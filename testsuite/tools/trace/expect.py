"""expect.py DUMP CONDITION...: checks Python expressions on the output of `dump`.

Each kind of record is a list of that name.
Lines of NAME=NUMBER, from the traced program, are variables.
"""

import functools
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

KINDS = (
    "start end domain module fault migration region share region_total share_total single_total "
    "decision memory release dropped complete cut"
)


def parse_value(name: str, value: str) -> str | int | list[int]:
    if name == "callers":
        return [int(caller) for caller in value.split(",") if caller]
    return value if name == "build_id" else int(value)


def total(records: list[SimpleNamespace], field: str, **wanted: int) -> int:
    """The sum of a field over the records that have the wanted values."""
    return sum(getattr(r, field) for r in records if all(getattr(r, k) == v for k, v in wanted.items()))


@functools.cache
def look_up(path: str, offset: int) -> str:
    command = ["addr2line", "--functions", "--inlines", "--exe", path, hex(offset)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> None:
    scope: dict[str, Any] = {kind: [] for kind in KINDS.split()}
    for line in Path(sys.argv[1]).read_text(errors="replace").splitlines():
        fields, _, text = line.partition(" text=")
        kind, *pairs = fields.split()
        if "=" in kind:
            name, value = kind.split("=")
            scope[name] = int(value)
        else:
            values = {name: parse_value(name, value) for name, value in (pair.split("=") for pair in pairs)}
            scope[kind].append(SimpleNamespace(text=text, **values))

    def source(address: int) -> str:
        """The functions and lines of an address in the program, or nothing."""
        program = next(module for module in scope["module"] if module.flags == 1)
        return look_up(program.text, address - program.bias) if program.start <= address < program.end else ""

    scope.update(total=total, source=source)
    for condition in sys.argv[2:]:
        if not eval(condition, scope):
            sys.exit(f"not true: {condition}")


if __name__ == "__main__":
    main()
