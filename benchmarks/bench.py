#!/usr/bin/env -S python3 -B
"""Compares libopenpop with other OpenMP runtimes. See --help, and docs/performance.md."""

import os
import shlex
import signal
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from harness import Refusal, catalogue, machine, options, peers, plot, programs, store, text
from harness.launch import Launcher
from harness.lineup import OURS, Lineup
from harness.machine import Build
from harness.results import Results
from harness.rounds import Case, Plan, run_case
from harness.suites import SUITES, Sizes


def say(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


def make_plans(chosen: Namespace, lineup: Lineup, skipped: list[str]) -> list[Plan]:
    sizes = Sizes(chosen.tiny, chosen.whole_runs)
    plans = [plan for name in chosen.suites for plan in SUITES[name](lineup, sizes)]
    if chosen.programs:
        found, absent = catalogue.find(chosen.programs)
        skipped += absent
        plans.append(programs.against_peers(lineup, found))
        plans.append(programs.on_two_nodes(lineup, found, skipped))
        plans.append(programs.as_in_paper(lineup, found, chosen.speeds, chosen.chunk))
    return plans


def narrow(plans: list[Plan], chosen: Namespace, build: Build, skipped: list[str]) -> list[Plan]:
    """Keeps the cases that were asked for, and can run here."""

    def is_job(case: Case) -> bool:
        return any(contender.nodes > 1 for contender in case.contenders)

    for plan in plans if chosen.only else []:
        kept = [case for case in plan.cases if chosen.only.search(f"{plan.table.name}/{case.name}")]
        # The mean's goal is for all cases together.
        if any(case.goal and case not in kept for case in plan.cases):
            plan.table.mean_goal = plan.table.worst_goal = None
        plan.cases = kept
    if chosen.only and not any(plan.cases for plan in plans):
        raise Refusal(f"no case matches '{chosen.only.pattern}': --list names them")
    if any(is_job(case) for plan in plans for case in plan.cases) and (reason := build.why_no_jobs()):
        skipped.append(f"jobs of two nodes: {reason}")
        for plan in plans:
            plan.cases = [case for case in plan.cases if not is_job(case)]
    return [plan for plan in plans if plan.cases]


def measure(plans: list[Plan], chosen: Namespace, results: Results, path: Path) -> None:
    """Stores the results after every case, so that an interruption loses one at most."""
    cases = [(plan.table, case) for plan in plans for case in plan.cases]
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="openpop-bench-") as scratch:
        launcher = Launcher(Path(scratch), dict(chosen.env))
        for number, (table, case) in enumerate(cases, 1):
            say(
                text.printable(
                    f"[{number}/{len(cases)}, {time.monotonic() - start:.0f} s] {table.name}/{case.name}"
                )
            )
            table.rows.append(run_case(case, table.unit, launcher, chosen.rounds, chosen.timeout))
            if len(table.rows) == 1:
                results.tables.append(table)
            store.save(results, path)


def compare(chosen: Namespace) -> int:
    build = machine.find_build(chosen.build)
    active = [Path(os.environ["CONDA_PREFIX"])] if os.environ.get("CONDA_PREFIX") else []
    found, skipped = peers.find(active + chosen.peers, chosen.peer)
    runtimes = {OURS: str(build.runtime)} | {peer.name: str(peer.library) for peer in found}
    plans = narrow(make_plans(chosen, Lineup(build, found), skipped), chosen, build, skipped)
    if chosen.list:
        print("\n".join(f"{plan.table.name}/{case.name}" for plan in plans for case in plan.cases))
        return 0
    if not plans:
        raise Refusal(f"nothing can run here: {'; '.join(skipped)}")

    conditions = {
        "date": time.strftime("%Y-%m-%d %H:%M %Z"),
        "machine": machine.describe(),
        "build": build.describe(),
        "command": shlex.join(["bench.py", *sys.argv[1:]]),
        "rounds": str(chosen.rounds),
    }
    results = Results(conditions, runtimes, skipped)
    stored = chosen.json or Path(time.strftime("bench-%Y%m%d-%H%M%S.json"))
    drawn = chosen.plot or stored.parent / f"{stored.stem}.svg"
    check_outputs(stored, drawn)
    say("\n".join(text.preamble(results)))
    interrupted = False
    try:
        measure(plans, chosen, results, stored)
    except KeyboardInterrupt:
        interrupted = True
        say("\nInterrupted.")
    if results.tables:
        print(f"\n{text.render(results)}\n", flush=True)
        store.write(drawn, plot.render(results))
        say(f"Stored in {stored}, and drawn in {drawn}.")
    return 130 if interrupted else 1 if results.failures() else 0


def check_outputs(stored: Path, drawn: Path) -> None:
    """Before the runs, and not after them."""
    if stored.resolve() == drawn.resolve():
        raise Refusal(f"{stored} cannot hold both the results and the plot")
    for path in (stored, drawn):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise Refusal(f"cannot write {path}: name a file in a folder that you may write to")


def show(stored: Path, drawn: Path | None) -> int:
    results = store.load(stored)
    if drawn and drawn.resolve() == stored.resolve():
        raise Refusal(f"the plot would replace the results in {stored}")
    print(text.render(results))
    if drawn:
        store.write(drawn, plot.render(results))
    return 1 if results.failures() else 0


def main() -> int:
    chosen = options.parse()
    # The programs are in process groups of their own, so these signals do not reach them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return show(chosen.show, chosen.plot) if chosen.show else compare(chosen)
    except Refusal as refusal:
        say(f"bench.py: {refusal}")
        return 2


if __name__ == "__main__":
    sys.exit(main())
