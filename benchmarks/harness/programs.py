"""The suite of outside programs: against the peers, on two nodes, and in the paper's configurations."""

from dataclasses import dataclass

from . import machine
from .catalogue import Program
from .launch import Contender, Launcher, Run
from .lineup import Lineup
from .results import Table
from .rounds import Case, Plan, Reading
from .suites import SCALING_GOAL, WHOLE_PROGRAM_GOAL

# A team that is forced onto both nodes can be a hundred times slower than one node.
PATIENCE = 3


@dataclass(kw_only=True)
class ProgramCase(Case):
    program: Program

    def measure(self, launcher: Launcher, contender: Contender, limit: float) -> Reading:
        if trial := self.program.recipe.trial:
            with launcher.run(contender, self.program.command(contender.threads, trial), limit) as run:
                self.read(run)
        return super().measure(launcher, contender, limit)


def program_case(program: Program, contenders: list[Contender], goal: float | None = None) -> Case:
    def read(run: Run) -> Reading:
        return Reading(run.seconds, program.recipe.check(run), run.on_one_node)

    notes = [program.recipe.note] if program.recipe.note else []
    return ProgramCase(program.name, program.command, read, contenders, goal, notes, program=program)


def against_peers(lineup: Lineup, programs: list[Program]) -> Plan:
    table = lineup.table_against_peers("programs", "Whole programs, one thread a CPU")
    return Plan(
        table, [program_case(program, lineup.one_machine(), WHOLE_PROGRAM_GOAL) for program in programs]
    )


def on_two_nodes(lineup: Lineup, programs: list[Program]) -> Plan:
    table, contenders = lineup.two_nodes_against_libgomp("scaling", "Whole programs")
    return Plan(
        table, [program_case(each, contenders, SCALING_GOAL) for each in programs if each.recipe.scales]
    )


def as_in_paper(lineup: Lineup, programs: list[Program], speeds: str, chunk: int) -> Plan:
    cores = machine.cores_for_nodes()
    half = max(1, len(cores) // 2)
    both = cores[: 2 * half]
    spread = {"OPENPOP_PLACEMENT": "spread"}
    one_node = lineup.ours(both[:half], half, "one node")
    by_hand = lineup.job(
        "by hand", both, {**spread, "OMP_SCHEDULE": "hetprobe", "OPENPOP_SPEEDS": speeds}, PATIENCE
    )
    dynamic = lineup.job("dynamic", both, {**spread, "OMP_SCHEDULE": f"dynamic,{chunk}"}, PATIENCE)
    hetprobe = lineup.job("HetProbe", both, {"OMP_SCHEDULE": "hetprobe"})

    def case(program: Program) -> Case:
        if program.has_runtime_loops():
            return program_case(program, [one_node, by_hand, dynamic, hetprobe])
        plain = program_case(program, [one_node, by_hand, hetprobe])
        plain.notes.append(
            "no schedule(runtime) loop, so only placement differs, and dynamic would repeat by hand"
        )
        return plain

    title = f"Whole programs on two {half}-core nodes over loopback, in the paper's configurations"
    table = Table("paper", title, "s", "speed", [by_hand.name, dynamic.name, hetprobe.name], [one_node.name])
    return Plan(table, [case(program) for program in programs if program.recipe.in_paper])
