#!/usr/bin/env -S python3 -B
"""Times automatic placement on one-core nodes, against libgomp on one core and against --placement spread.

goals:
  1  programs that cannot scale, on two nodes
  2  the same after falling back from 8 nodes, and NPB LU from 2; then again with --remember
  3  programs that scale, against spread
  4  all of them, against the better of one core and spread

FOLDER holds NPB, Rodinia and PARSEC programs, as for 'bench.py programs'. Of each NPB program the
largest class is taken. The status is 1 if a run failed or gave a wrong result, and 2 for bad input."""

import argparse
import re
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from harness import Refusal, catalogue, machine, options, peers, store, text
from harness.catalogue import NPB_NAME, Program, Recipe
from harness.launch import Contender, Launcher
from harness.link import LINKS, Link
from harness.machine import Build
from harness.programs import ProgramCase, program_case
from harness.results import Results, Row, Table
from harness.rounds import Reading, run_case

ONE_CORE = "one core"
LEAST_SECONDS = 3
# Once spread is this much slower than one core, it is not the best setting.
PATIENCE = 1.2


def is_pipeline(program: Program) -> bool:
    return program.path.name.startswith("lu.")


def cannot_scale(program: Program) -> bool:
    return not program.recipe.scales and not is_pipeline(program)


@dataclass(frozen=True)
class Goal:
    number: str
    name: str
    title: str
    applies: Callable[[Program], bool]
    subject: str
    references: tuple[str, ...]
    each: float | None = None
    mean: float | None = None


GOALS = [
    Goal("1", "fallback", "Programs that cannot scale, on two nodes", cannot_scale, "auto", (ONE_CORE,), 1.1),
    Goal("2", "eight", "Falling back from 8 nodes", cannot_scale, "8 nodes", (ONE_CORE,), 1.5),
    Goal("2", "eight-again", "The next run on 8 nodes", cannot_scale, "8 remembered", (ONE_CORE,), 1.05),
    Goal("2", "pipeline", "NPB LU falling back from two nodes", is_pipeline, "auto", (ONE_CORE,), 1.5),
    Goal("2", "pipeline-again", "The next run of NPB LU", is_pipeline, "remembered", (ONE_CORE,), 1.05),
    Goal("3", "scaling", "Programs that scale", lambda each: each.recipe.scales, "auto", ("spread",), 1.05),
    Goal(
        "4",
        "all",
        "All but NPB LU, against the best setting by hand",
        lambda each: not is_pipeline(each),
        "auto",
        (ONE_CORE, "spread"),
        mean=1.05,
    ),
]


@dataclass(frozen=True)
class Setting:
    nodes: int
    placement: str = "auto"
    recalls: bool = False


# A run that recalls comes after the one that has left the file.
SETTINGS = {
    "auto": Setting(2),
    "remembered": Setting(2, recalls=True),
    "spread": Setting(2, "spread"),
    "8 nodes": Setting(8),
    "8 remembered": Setting(8, recalls=True),
}


def label(setting: str, link: str) -> str:
    return setting if setting == ONE_CORE else f"{setting}, {link}"


@dataclass(kw_only=True)
class PlacementCase(ProgramCase):
    link: Link

    def measure(self, launcher: Launcher, contender: Contender, limit: float) -> Reading:
        setting, _, link = contender.name.partition(", ")
        if link:
            self.link.choose(link)
        memory = contender.settings.get("OPENPOP_REMEMBER")
        if trial := self.program.recipe.trial:
            forgetful = replace(contender, settings={}, nodes=1)
            with launcher.run(forgetful, self.program.command(contender.threads, trial), limit) as run:
                self.read(run)
        if memory and not SETTINGS[setting].recalls:
            Path(memory).unlink(missing_ok=True)
        with launcher.run(contender, self.command(contender.threads), limit) as run:
            return self.read(run)


def job(build: Build, program: Program, name: str, link: str, scratch: Path) -> Contender:
    setting = SETTINGS[name]
    spreads = setting.placement == "spread"
    return Contender(
        label(name, link),
        build.runtime,
        setting.nodes,
        machine.cores_for_nodes()[: setting.nodes],
        [str(build.openpop), "run", "-n", str(setting.nodes), "--placement", setting.placement],
        # A run that recalls one node need not use the others.
        nodes=1 if setting.recalls else setting.nodes,
        settings={} if spreads else {"OPENPOP_REMEMBER": str(scratch / f"{setting.nodes}.{link}")},
        patience=PATIENCE if spreads and not program.recipe.scales else None,
        default_team=True,
    )


def find_programs(folder: Path, build: Build) -> tuple[list[Program], list[str]]:
    found, skipped = catalogue.find(folder)
    chosen: dict[str, Program] = {}
    for program in sorted(found, key=npb_class):
        npb = NPB_NAME.fullmatch(program.path.name)
        if program.recipe.in_paper or is_pipeline(program):
            longer = replace(program.recipe, arguments=program.recipe.longer or program.recipe.arguments)
            chosen[npb[1] if npb else program.name] = replace(program, recipe=longer)
    scatter = Program("random access", build.file("benchmarks/nodes"), Recipe("scatter", lambda _: ""), None)
    return [*sorted(chosen.values(), key=lambda each: each.name), scatter], skipped


def npb_class(program: Program) -> int:
    npb = NPB_NAME.fullmatch(program.path.name)
    return "SWABCDEF".index(npb[2]) if npb else 0


def settings_for(program: Program, goals: list[Goal]) -> list[str]:
    needed = {name for goal in goals if goal.applies(program) for name in (goal.subject, *goal.references)}
    return [name for name in SETTINGS if name in needed]


def part_of(row: Row, names: list[str], goal: Goal) -> Row:
    def own(note: str) -> bool:
        name, colon, _ = note.partition(": ")
        return not colon or name in names or name not in row.commands

    return Row(
        row.name,
        goal.each or goal.mean,
        {name: found for name, found in row.samples.items() if name in names},
        {name: found for name, found in row.errors.items() if name in names},
        [name for name in row.stopped if name in names],
        [note for note in row.notes if own(note)],
        {name: row.commands[name] for name in names},
    )


def tabulate(rows: list[tuple[Program, Row]], goals: list[Goal], links: list[str]) -> list[Table]:
    tables = []
    for link in links:
        for goal in goals:
            subject, *references = names = [label(each, link) for each in (goal.subject, *goal.references)]
            title = f"{goal.title}, over {LINKS[link]}"
            table = Table(f"{goal.name}-{link}", title, "s", "time", [subject], references)
            table.rows = [part_of(row, names, goal) for program, row in rows if goal.applies(program)]
            table.mean_goal = goal.mean
            tables.append(table)
    return [table for table in tables if table.rows]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("--build", type=Path, metavar="FOLDER", help="libopenpop's build (this folder, or else build/)")
    add("--link", choices=[*LINKS, "both"], default="loopback", help="gigabit is in a namespace of its own")
    add("--goals", default="1,2,3,4", metavar="LIST", help="which of the goals to measure (1,2,3,4)")
    add("--rounds", type=options.whole(1000), default=3, metavar="N", help="runs of each setting (3)")
    add("--only", type=options.pattern, metavar="PATTERN", help="the programs whose names this matches")
    add("--json", type=Path, metavar="FILE", help="store the results here, for 'bench.py show'")
    add("--timeout", type=options.whole(604800), default=600, metavar="SECONDS", help="a longer run fails")
    chosen = parser.parse_args()
    if not re.fullmatch(r"[1-4](,[1-4])*", chosen.goals):
        parser.error(f"--goals: '{chosen.goals}' is not a list of numbers from 1 to 4, such as 1,3")
    return chosen


def compare(chosen: argparse.Namespace) -> int:
    build = machine.find_build(chosen.build)
    goals = [goal for goal in GOALS if goal.number in chosen.goals]
    links = list(LINKS) if chosen.link == "both" else [chosen.link]
    programs, skipped = find_programs(chosen.folder, build)
    programs = [each for each in programs if not chosen.only or chosen.only.search(each.name)]
    programs = [each for each in programs if settings_for(each, goals)]
    if not programs:
        raise Refusal(f"no program in {chosen.folder} is for those goals, and matches --only")
    libgomp = next((peer for peer in peers.find([], [])[0] if peer.name.startswith("libgomp")), None)
    if libgomp is None:
        raise Refusal("found no libgomp to compare with: install gcc")
    link = Link(private="gigabit" in links)
    if reason := build.why_no_jobs():
        raise Refusal(reason)
    conditions = {
        "date": time.strftime("%Y-%m-%d %H:%M %Z"),
        "machine": machine.describe(),
        "build": build.describe(),
        "command": shlex.join(["placement.py", *sys.argv[1:]]),
        "rounds": str(chosen.rounds),
    }
    results = Results(conditions, {ONE_CORE: str(libgomp.library), "jobs": str(build.runtime)}, skipped)
    one_core = Contender(ONE_CORE, libgomp.library, 1, machine.cores_for_nodes()[:1])
    rows: list[tuple[Program, Row]] = []
    try:
        for program in programs:
            if chosen.json:
                store.save(results, chosen.json)
            print(text.printable(program.name), file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(prefix="openpop-placement-") as name:
                names = settings_for(program, goals)
                jobs = [job(build, program, each, over, Path(name)) for over in links for each in names]
                case = PlacementCase(**vars(program_case(program, [one_core, *jobs])), link=link)
                row = run_case(case, "s", Launcher(Path(name), {}), chosen.rounds, chosen.timeout)
            if ONE_CORE in row.samples and median(row.samples[ONE_CORE]) < LEAST_SECONDS:
                row.notes.append(f"shorter than the {LEAST_SECONDS} s that the goals are for")
            rows.append((program, row))
            results.tables = tabulate(rows, goals, links)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
    print(text.render(results))
    if chosen.json:
        store.save(results, chosen.json)
    return 130 if len(rows) < len(programs) else 1 if any(row.errors for _, row in rows) else 0


def main() -> int:
    # The programs are in process groups of their own, so this signal does not reach them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return compare(parse())
    except Refusal as refusal:
        print(f"placement.py: {refusal}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
