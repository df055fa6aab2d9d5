"""What a comparison found, and the figures that follow from it."""

from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Literal

# time: ours over the best reference's. speed: the inverse. absolute: ours in the table's unit, with no ratio.
Measure = Literal["time", "speed", "absolute"]

# Marks a field that stored results may lack.
ADDED_LATER = {"optional": True}


@dataclass
class Row:
    name: str
    goal: float | None = None
    # For each contender, one value a round. One that failed or was stopped has none.
    samples: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    stopped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    commands: dict[str, str] = field(default_factory=dict)
    # For each contender, the busiest thread's percentage of the work; and those that left nearly all to one.
    splits: dict[str, float] = field(default_factory=dict, metadata=ADDED_LATER)
    one_sided: list[str] = field(default_factory=list, metadata=ADDED_LATER)


@dataclass
class Table:
    name: str
    title: str
    unit: str
    measure: Measure
    subjects: list[str]
    references: list[str]
    rows: list[Row] = field(default_factory=list)
    mean_goal: float | None = None
    worst_goal: float | None = None

    def meets(self, value: float, goal: float) -> bool:
        return value >= goal if self.measure == "speed" else value <= goal

    def explanation(self) -> str:
        if self.measure == "absolute":
            return f"Timed, in {self.unit}; lower is better"
        other = f"that of {self.references[0]}" if len(self.references) == 1 else "the best peer's"
        better = "higher" if self.measure == "speed" else "lower"
        return f"Timed; {self.measure} over {other}; {better} is better"


@dataclass
class Results:
    # The machine, the build, the date and the options, in words.
    conditions: dict[str, str]
    runtimes: dict[str, str]
    skipped: list[str]
    tables: list[Table] = field(default_factory=list)

    def failures(self) -> int:
        return sum(len(row.errors) for table in self.tables for row in table.rows)


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


def spread(values: list[float]) -> Spread:
    return Spread(median(values), min(values), max(values))


def best_reference(table: Table, row: Row) -> str | None:
    """The one with the least median. Choosing afresh in each round would compare us with the luckiest run."""
    present = [name for name in table.references if name in row.samples]
    return min(present, key=lambda name: median(row.samples[name]), default=None)


def figure(table: Table, row: Row, contender: str) -> Spread | None:
    """Ratios are taken within a round, as only neighbouring runs compare well."""
    if contender not in row.samples:
        return None
    if table.measure == "absolute":
        return spread(row.samples[contender])
    best = best_reference(table, row)
    if best is None:
        return None
    pairs = zip(row.samples[contender], row.samples[best], strict=True)
    return spread([theirs / ours if table.measure == "speed" else ours / theirs for ours, theirs in pairs])


@dataclass(frozen=True)
class Summary:
    mean: float
    worst: float


def summary(table: Table, subject: str) -> Summary | None:
    """None if the subject left a case unfinished, because the rest would flatter it.

    A row in which the subject left nearly all work to one thread does not count.
    A peer that did so still competes.
    """
    if table.measure == "absolute" or any(subject in (*row.errors, *row.stopped) for row in table.rows):
        return None
    rows = [row for row in table.rows if row.goal is not None or table.mean_goal is None]
    shared = [row for row in rows if subject not in row.one_sided]
    medians = [found.median for row in shared if (found := figure(table, row, subject))]
    if len(medians) < 2:
        return None
    return Summary(geometric_mean(medians), min(medians) if table.measure == "speed" else max(medians))
