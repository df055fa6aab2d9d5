#!/usr/bin/env python3
"""Counts what each construct costs on large machines and on many nodes, with the hierarchy on and off.

Run `make scale` first. docs/performance.md explains the method.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# How often a job repeats each. The cheap ones need most, to stand out from the job's other messages.
OPERATIONS = {
    "parallel": 100,
    "parallel-sum": 32,
    "parallel-sums": 32,
    "barrier": 100,
    "reduction-atomic": 32,
    "reduction-lock": 32,
    "reduction-tree": 32,
    "dynamic-4": 8,
    "dynamic-64": 2,
    "dynamic-512": 1,
}
# By threads.
MACHINES = {
    16: "package:2 core:8 pu:1",
    96: "package:2 l3:2 core:24 pu:1",
    384: "package:2 l3:4 core:24 pu:2",
}
NODES = [2, 8, 32]
DOMAINS_A_NODE = 2
THREADS_A_DOMAIN = 2
TIMEOUT_S = 600
# All runs stay on one CPU. Threads hand over fastest there, and nodes do not poll.
CPU = max(os.sched_getaffinity(0))


def run(command: list[str], **settings: str) -> str:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "GOMP_", "OPENPOP_"))
    }
    try:
        return subprocess.check_output(command, env=kept | settings, text=True, timeout=TIMEOUT_S)
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"scale.py: {error}")


def count_transfers(build: Path, threads: int, operation: str, hierarchy: str) -> tuple[int, float]:
    """The machine's domains, and the transfers between them for one operation."""
    folder = build / "benchmarks/scale"
    times = 1 if operation.startswith("dynamic") else 4
    domains, transfers = run(
        ["env", f"LD_PRELOAD={folder}/counted.so", f"{folder}/transfers", str(times), operation],
        HWLOC_SYNTHETIC=MACHINES[threads],
        OMP_NUM_THREADS=str(threads),
        OMP_WAIT_POLICY="active",
        OPENPOP_HIERARCHY=hierarchy,
    ).split()
    return int(domains), float(transfers)


def count_messages(build: Path, nodes: int, operations: list[str], hierarchy: str) -> list[list[str]]:
    """For each operation: its messages, the busiest node's share, and the other nodes' share of the work."""
    job = [f"{build}/bin/openpop", "run", "-n", str(nodes), "--placement", "spread"]
    words = [word for name in operations for word in (str(OPERATIONS[name]), name)]
    output = run(
        [*job, f"{build}/benchmarks/scale/messages", *words],
        OPENPOP_DOMAINS=",".join([f"{{{CPU}}}"] * DOMAINS_A_NODE),
        OMP_NUM_THREADS=str(nodes * DOMAINS_A_NODE * THREADS_A_DOMAIN),
        OPENPOP_HIERARCHY=hierarchy,
    )
    rows = [[float(word) for word in line.split()] for line in output.splitlines()]
    if any(away == 0 for away, *_ in rows):
        sys.exit(f"scale.py: of {nodes} nodes, only the origin worked")
    return [[f"{sum(sent):.0f}", f"{max(sent) / sum(sent):.0%}", f"{away:.0%}"] for away, *sent in rows]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, *cells: str) -> None:
    print(f"{title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))


def show_transfers(build: Path, sizes: list[int], operations: list[str]) -> None:
    title = "Transfers of cache lines between domains, for one operation (counted, in a modelled order)"
    print_heading(title, "Operation", "Threads", "Domains", "Hierarchy on", "Off", "Off / on")
    for operation in operations:
        for threads in sizes:
            domains, on = count_transfers(build, threads, operation, "true")
            _, off = count_transfers(build, threads, operation, "false")
            print_row(operation, threads, domains, f"{on:.0f}", f"{off:.0f}", f"{off / on:.1f}")
    print()


def show_messages(build: Path, sizes: list[int], operations: list[str]) -> None:
    rows = []
    for nodes in sizes:
        print(f"Counting on {nodes} nodes", file=sys.stderr)
        on, off = (count_messages(build, nodes, operations, hierarchy) for hierarchy in ("true", "false"))
        rows += [(index, nodes, on[index] + off[index]) for index in range(len(operations))]
    title = "Messages for one operation, the busiest node's share, and the work off the origin (counted)"
    print_heading(title, "Operation", "Nodes", "Hierarchy on", "Busiest", "Away", "Off", "Busiest", "Away")
    for index, nodes, cells in sorted(rows):
        print_row(operations[index], nodes, *cells)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("table", choices=["transfers", "messages"])
    parser.add_argument(
        "--operations", nargs="+", choices=OPERATIONS, default=list(OPERATIONS), metavar="NAME"
    )
    parser.add_argument("--threads", nargs="+", type=int, choices=list(MACHINES), default=list(MACHINES))
    parser.add_argument("--nodes", nargs="+", type=int, choices=range(2, 65), default=NODES, metavar="N")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if not (build / "benchmarks/scale/transfers").exists():
        parser.error(f"run 'make scale' in '{arguments.build}' first")
    os.sched_setaffinity(0, {CPU})
    if arguments.table == "transfers":
        show_transfers(build, arguments.threads, arguments.operations)
    else:
        show_messages(build, arguments.nodes, arguments.operations)


main()
