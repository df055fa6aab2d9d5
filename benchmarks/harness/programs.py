"""The suite of outside programs: against the peers, on two nodes, and in the paper's configurations."""

import os
import shutil
import subprocess
from dataclasses import dataclass, replace

from . import machine
from .catalogue import Program
from .launch import Contender, Launcher, Run
from .lineup import Lineup
from .results import Table
from .rounds import Case, Plan, Reading
from .suites import SCALING_GOAL, WHOLE_PROGRAM_GOAL

# A team that is forced onto both nodes can be a hundred times slower than one node.
PATIENCE = 3
# Shares of libgomp's speed, for programs whose nodes exchange much data, and for the mean of all.
SHARING_GOAL, MEAN_GOAL = 0.75, 0.8
# Open MPI would otherwise pass messages through shared memory. The ranks inherit their two CPUs.
MPI_OVER_TCP = (
    "-n 2 --host localhost:2 --bind-to none --mca pml ob1 --mca btl tcp,self"
    " --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
)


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


def _two_mpi_ranks() -> Contender | None:
    mpirun = shutil.which("mpirun")
    if not mpirun:
        return None
    if b"Open MPI" not in subprocess.run([mpirun, "--version"], capture_output=True, check=False).stdout:
        return None
    launcher = [mpirun, *([] if os.geteuid() else ["--allow-run-as-root"]), *MPI_OVER_TCP.split()]
    return Contender("MPI", None, 1, machine.cores_for_nodes()[:2], launcher, 2)


def on_two_nodes(lineup: Lineup, programs: list[Program], skipped: list[str]) -> Plan:
    table, contenders = lineup.two_nodes_against_libgomp("scaling", "Whole programs")
    table.mean_goal = MEAN_GOAL
    mpi = None
    if any(program.mpi for program in programs):
        if mpi := _two_mpi_ranks():
            table.subjects.append(mpi.name)
        else:
            skipped.append("NPB's MPI versions: Open MPI's mpirun is not on the PATH")

    def case(program: Program) -> Case:
        goal = SCALING_GOAL if program.recipe.scales else SHARING_GOAL
        if mpi and program.mpi:
            return program_case(program, [*contenders, replace(mpi, program=program.mpi)], goal)
        alone = program_case(program, contenders, goal)
        if mpi:
            alone.notes.append("no MPI version, so MPI's mean leaves this out")
        return alone

    return Plan(table, [case(program) for program in programs])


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
