"""Results as JSON. Fields may be added; if one goes or changes its meaning, VERSION rises."""

import json
import math
import os
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from . import Refusal
from .results import ADDED_LATER, Results, Table

FORMAT = "openpop-bench"
VERSION = 1
MOST_BYTES = 64 << 20
# Far beyond any time, and such that no ratio overflows.
LEAST_VALUE, MOST_VALUE = 1e-12, 1e15


def write(path: Path, text: str) -> None:
    """Replaces a file in one step, so that an interruption leaves the older one."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8", errors="replace")
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_text(text, encoding="utf-8", errors="replace")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from error


def save(results: Results, path: Path) -> None:
    write(path, json.dumps({"format": FORMAT, "version": VERSION, **asdict(results)}, indent=1) + "\n")


def _convert(value: object, kind: Any, where: str) -> Any:  # noqa: ANN401
    """Checks a JSON value against a type annotation, and makes the dataclasses in it."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _convert(value, parts[0], where)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        wanted = [f for f in fields(kind) if f.name in value or f.metadata != ADDED_LATER]
        return kind(**{f.name: _convert(value.get(f.name), f.type, f"{where}.{f.name}") for f in wanted})
    if origin is list and isinstance(value, list):
        return [_convert(item, parts[0], f"{where}[{index}]") for index, item in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: _convert(item, parts[1], f"{where}.{key}") for key, item in value.items()}
    if kind is float and isinstance(value, int | float) and abs(value) < MOST_VALUE:
        return float(value)
    if (kind is str and isinstance(value, str)) or (origin is Literal and value in parts):
        return value
    raise ValueError(f"{where} is missing or of the wrong kind")


def _check(table: Table) -> None:
    least = -math.inf if table.measure == "absolute" else LEAST_VALUE
    if not table.subjects:
        raise ValueError(f"the table {table.name} has no subject")
    for row in table.rows:
        lengths = {len(values) for values in row.samples.values()}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError(f"{table.name}/{row.name} lacks some rounds")
        goals = [goal for goal in (row.goal, table.mean_goal) if goal is not None]
        if any(value < least for values in (goals, *row.samples.values()) for value in values):
            raise ValueError(f"{table.name}/{row.name} has a time or goal that is not positive")


def load(path: Path) -> Results:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MOST_BYTES:
        raise Refusal(f"{path} is larger than the limit of {MOST_BYTES >> 20} MiB")
    try:
        stored = json.loads(content)
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        if stored.get("version") != VERSION:
            raise Refusal(
                f"{path} has format version {stored.get('version')}, and this command reads {VERSION}"
            )
        results: Results = _convert(stored, Results, "results")
        for table in results.tables:
            _check(table)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} does not hold a comparison's results: {error}") from error
    return results
