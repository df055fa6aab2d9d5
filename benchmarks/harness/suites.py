"""The suites that run this project's own programs, with their goals."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from . import Refusal, RunFailed, machine
from .launch import Contender, Launcher, Run
from .lineup import OURS, Lineup
from .results import Table
from .rounds import Case, Plan, Reading

# By a construct's name, or else by its first word.
CONSTRUCT_GOALS = {
    **dict.fromkeys(("parallel", "barrier", "single", "reduction"), 0.65),
    "dynamic": 0.6,
    # On two threads the bodies alone take about half of the best peer's time, and two thirds with one
    # producer. These goals leave about a third of the peer's overhead on top of that.
    "tasks": 0.65,
    "tasks-producer": 0.8,
    **dict.fromkeys(("critical", "lock", "ordered"), 1.0),
}
WHOLE_PROGRAM_GOAL = 1.02
SCALING_GOAL = 0.95


@dataclass(frozen=True)
class Kernel:
    name: str
    # The arguments for --tiny, for one machine, and for two nodes.
    tiny: str
    brief: str
    long: str
    goal_on_nodes: float | None = None


KERNELS = (
    Kernel("ep", "S", "W", "A", SCALING_GOAL),
    Kernel("pricing", "100 2", "5000 5", "20000 5", SCALING_GOAL),
    Kernel("kmeans", "2000 3", "200000 20", "400000 40", SCALING_GOAL),
    Kernel("nbody", "200 3", "4096 12", "8192 12", SCALING_GOAL),
    Kernel("stencil", "200 10", "2500 100", "2500 800", 0.85),
    Kernel("cg", "S", "A", "A"),
    Kernel("lu", "200", "2000", "2500"),
    Kernel("queens", "9", "14", "15"),
)


@dataclass(frozen=True)
class Sizes:
    tiny: bool
    # Whether a kernel's time includes its start, its input and its check.
    whole_runs: bool


def _fixed(*command: object) -> Callable[[int], list[str]]:
    return lambda _threads: [str(word) for word in command]


def _number(label: str, text: str) -> float:
    found = re.search(rf"^{re.escape(label)} (\d+(\.\d+)?)$", text, re.MULTILINE)
    if not found or float(found[1]) == 0:
        raise RunFailed(f"it printed no time after '{label}'")
    return float(found[1])


def _read_construct(run: Run) -> Reading:
    found = re.search(r"^\S+ (\d+\.\d+) (\d+)%( one-sided)?$", run.stdout, re.MULTILINE)
    if not found or float(found[1]) == 0:
        raise RunFailed("it printed no time")
    return Reading(float(found[1]), split=float(found[2]), one_sided=bool(found[3]))


def constructs(lineup: Lineup, _sizes: Sizes) -> list[Plan]:
    program = lineup.build.file("benchmarks/constructs")
    listing = subprocess.run([program, "--list"], capture_output=True, text=True, check=False)
    if listing.returncode:
        raise Refusal(f"{program} --list failed: {listing.stderr.strip()}")
    contenders = lineup.one_machine()

    def case(name: str) -> Case:
        kind = name.partition("-")[0]
        # A floor uses no runtime but to get its threads, so one is enough.
        runners = contenders[-1:] if kind == "floor" else contenders
        return Case(
            name,
            _fixed(program, name),
            _read_construct,
            runners,
            CONSTRUCT_GOALS.get(name, CONSTRUCT_GOALS.get(kind)),
            ["bare atomics on two threads, for scale"] if kind == "floor" else [],
        )

    threads = len(machine.cpus())
    table = lineup.table_against_peers("constructs", f"Constructs, {threads} threads", "ns")
    table.mean_goal, table.worst_goal = 0.6, 1.05
    names = [name for name in listing.stdout.split() if threads > 1 or not name.startswith("floor-")]
    return [Plan(table, [case(name) for name in names])]


def _kernel_case(
    lineup: Lineup,
    sizes: Sizes,
    kernel: Kernel,
    arguments: str,
    contenders: list[Contender],
    goal: float | None,
) -> Case:
    def read(run: Run) -> Reading:
        seconds = run.seconds if sizes.whole_runs else _number("timed seconds:", run.stderr)
        return Reading(seconds, run.stdout.strip(), run.on_one_node)

    arguments = kernel.tiny if sizes.tiny else arguments
    command = _fixed(lineup.build.file(f"benchmarks/kernels/{kernel.name}"), *arguments.split())
    return Case(f"{kernel.name} {arguments}", command, read, contenders, None if sizes.tiny else goal)


def kernels(lineup: Lineup, sizes: Sizes) -> list[Plan]:
    def plan(name: str, title: str, threads_a_cpu: int) -> Plan:
        contenders = lineup.one_machine(threads_a_cpu)
        cases = [
            _kernel_case(lineup, sizes, each, each.brief, contenders, WHOLE_PROGRAM_GOAL) for each in KERNELS
        ]
        return Plan(lineup.table_against_peers(name, title), cases)

    return [
        plan("kernels", "Kernels, one thread a CPU", 1),
        plan("crowded", "Kernels, four threads a CPU", 4),
    ]


def nodes(lineup: Lineup, sizes: Sizes) -> list[Plan]:
    table, contenders = lineup.two_nodes_against_libgomp("nodes", "Kernels")
    cases = [_kernel_case(lineup, sizes, each, each.long, contenders, each.goal_on_nodes) for each in KERNELS]
    return [Plan(table, cases)]


@dataclass
class BriefCase(Case):
    """Watching would distort so brief a run. One is watched, and a reading is the median of further ones."""

    repeats: int = 1
    # A program without OpenMP, whose time is subtracted.
    bare: str | None = None

    def measure(self, launcher: Launcher, contender: Contender, limit: float) -> Reading:
        def value(runner: Contender, command: list[str]) -> float:
            with launcher.run(runner, command, limit, watch=False) as run:
                return self.read(run).value

        def floor() -> float:
            return value(replace(contender, launcher=()), [self.bare]) if self.bare else 0

        watched = super().measure(launcher, contender, limit)
        command = self.command(contender.threads)
        return Reading(
            median(value(contender, command) - floor() for _ in range(self.repeats)), watched.result
        )


def startup(lineup: Lineup, sizes: Sizes) -> list[Plan]:
    def whole(run: Run) -> Reading:
        return Reading(1000 * run.seconds, run.stdout.strip())

    def region(run: Run) -> Reading:
        return Reading(1000 * _number("timed seconds:", run.stderr), run.stdout.strip())

    program = lineup.build.file("benchmarks/startup")
    bare = str(lineup.build.file("benchmarks/startup-bare"))
    *others, ours = lineup.one_machine()
    loaded = [*others, replace(ours, launcher=())]
    job = lineup.job(OURS, machine.cores_for_nodes()[:2])
    many, few = (1, 1) if sizes.tiny else (31, 9)
    cases: list[Case] = [
        BriefCase("loading", _fixed(program), whole, loaded, 1, repeats=many, bare=bare),
        BriefCase("loading with openpop run", _fixed(program), whole, [ours], repeats=many, bare=bare),
        BriefCase("first region", _fixed(program, "region"), region, loaded, 5, repeats=few),
        BriefCase("two-node job", _fixed(program, "region"), whole, [job], 50, repeats=few),
    ]
    title = "Start-up: what loading adds to a process, the first region, and a whole job of one region"
    return [Plan(Table("startup", title, "ms", "absolute", [OURS], [peer.name for peer in others]), cases)]


SUITES = {"constructs": constructs, "kernels": kernels, "nodes": nodes, "startup": startup}
