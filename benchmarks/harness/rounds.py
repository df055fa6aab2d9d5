"""Runs a case's contenders in turn, round after round, and checks that their results agree."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from . import RunFailed, RunTooSlow
from .launch import Contender, Launcher, Run, command_line
from .results import Row, Table

LEAST_PATIENCE_SECONDS = 2


@dataclass(frozen=True)
class Reading:
    value: float
    # What every contender must agree on. Empty if the program verifies itself, or shows no result.
    result: str = ""
    on_one_node: float = 0
    # The busiest thread's percentage of the work, if the program counts it.
    split: float | None = None
    one_sided: bool = False


@dataclass
class Case:
    name: str
    # The command for a number of threads.
    command: Callable[[int], list[str]]
    # Raises RunFailed if the result is wrong.
    read: Callable[[Run], Reading]
    # The references come first, so that the others' results are checked against theirs.
    contenders: Sequence[Contender]
    goal: float | None = None
    notes: list[str] = field(default_factory=list)

    def measure(self, launcher: Launcher, contender: Contender, limit: float) -> Reading:
        with launcher.run(contender, self.command(contender.threads), limit) as run:
            return self.read(run)


@dataclass
class Plan:
    """A table without rows, and the cases that will fill it."""

    table: Table
    cases: list[Case]


def _order(contenders: Sequence[Contender], round_number: int) -> Sequence[Contender]:
    """Going back and forth cancels a steady drift."""
    return contenders[::-1] if round_number % 2 else contenders


def _compare(reading: Reading, readings: dict[str, list[Reading]]) -> None:
    for name, (first, *_) in readings.items():
        if reading.result != first.result:
            raise RunFailed(f"wrong result: '{reading.result[:200]}', but {name} gave '{first.result[:200]}'")


def run_case(case: Case, unit: str, launcher: Launcher, rounds: int, timeout: float) -> Row:
    row = Row(case.name, case.goal, notes=list(case.notes))
    row.commands = {each.name: command_line(each, case.command(each.threads)) for each in case.contenders}
    readings: dict[str, list[Reading]] = {}
    for number in range(rounds):
        print(f"  round {number + 1}:", end="", file=sys.stderr, flush=True)
        for contender in _order(case.contenders, number):
            if contender.name in (*row.errors, *row.stopped):
                continue
            limit = timeout
            if contender.patience and (first := readings.get(case.contenders[0].name)):
                limit = min(limit, max(LEAST_PATIENCE_SECONDS, contender.patience * first[0].value))
            try:
                reading = case.measure(launcher, contender, limit)
                _compare(reading, readings)
                readings.setdefault(contender.name, []).append(reading)
                outcome = f"{reading.value:.4g} {unit}"
            except RunFailed as failure:
                readings.pop(contender.name, None)
                if isinstance(failure, RunTooSlow) and limit < timeout:
                    row.stopped.append(contender.name)
                    row.notes.append(f"{contender.name}: {failure}")
                    outcome = "stopped"
                else:
                    row.errors[contender.name] = str(failure)
                    outcome = f"FAILED ({failure})"
            print(f"  {contender.name} {outcome};", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)
    for name, found in readings.items():
        row.samples[name] = [reading.value for reading in found]
        if splits := [reading.split for reading in found if reading.split is not None]:
            row.splits[name] = median(splits)
        if 2 * sum(reading.one_sided for reading in found) >= len(found):
            row.one_sided.append(name)
        if (share := median(reading.on_one_node for reading in found)) >= 0.01:
            row.notes.append(f"{name}: placed on one node for {share:.0%} of the time")
    return row
