#!/usr/bin/env python3
"""Counts how much of a node's faults and transfers pass through its busiest lock and its busiest thread.

Run `make scale` first. Two nodes of 64 threads exchange pages, on one CPU that stands in for all of theirs.
"""

import argparse
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

NODES = 2
ROWS = 1024
TIMEOUT_S = 600


@dataclass
class Counts:
    """One node's `struct counts`, in contention.c. A row has events and bytes."""

    faults: int
    ticks: int
    locks: list[tuple[int, int]]
    threads: list[tuple[int, int]]


def read_counts(path: Path) -> Counts:
    (faults, ticks, _), *rest = struct.iter_unpack("3Q", path.read_bytes())
    rows = [(events, size) for _, events, size in rest]
    return Counts(faults, ticks, rows[:ROWS], rows[ROWS:])


def count(build: Path, arguments: list[str], **settings: str) -> list[Counts]:
    """Runs `exchange` with a copy of the installation, whose node library counts."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "GOMP_", "OPENPOP_"))
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        shutil.copy(build / "bin/openpop", folder / "bin")
        shutil.copytree(build / "lib", folder / "lib", symlinks=True)
        shutil.copy(build / "benchmarks/scale/contention.so", folder / "lib/openpop/libopenpop-cluster.so")
        job = [f"{folder}/bin/openpop", "run", "-n", str(NODES), "--placement", "spread"]
        command = [*job, "--transport", "tcp", f"{build}/benchmarks/scale/exchange", *arguments]
        try:
            subprocess.run(command, env=kept | settings, cwd=folder, timeout=TIMEOUT_S, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            sys.exit(f"contention.py: {error}")
        return [read_counts(folder / f"contention.{node}") for node in range(NODES)]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_shares(build: Path, threads: int, rounds: int, shard_counts: list[int]) -> None:
    heading = ["Shards", "Node", "Faults", "MiB", "Lock: faults", "Bytes", "Thread: page messages", "Bytes"]
    print(f"The share of the busiest lock and of the busiest thread, at {threads} threads a node (counted)\n")
    print_row(*heading)
    print("|" + "---|" * len(heading))
    domains = ",".join([f"{{{max(os.sched_getaffinity(0))}}}"] * threads)
    for shards in shard_counts:
        settings = {
            "OPENPOP_DOMAINS": domains,
            "OMP_NUM_THREADS": str(NODES * threads),
            "OPENPOP_SHARDS": str(shards),
        }
        for node, counts in enumerate(count(build, [str(rounds), "0"], **settings)):
            messages, size = map(sum, zip(*counts.threads, strict=True))
            shares = [
                max(events for events, _ in counts.locks) / counts.faults,
                max(passed for _, passed in counts.locks) / size,
                max(events for events, _ in counts.threads) / messages,
                max(passed for _, passed in counts.threads) / size,
            ]
            print_row(shards or "default", node, counts.faults, size >> 20, *(f"{x:.0%}" for x in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--threads", type=int, default=64, help="of each node")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 0], help="0 for the default")
    parser.add_argument(
        "--ticks",
        type=int,
        metavar="MS",
        help="instead, count each node's timer signals while one thread with its own CPU computes so long",
    )
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if not (build / "benchmarks/scale/contention.so").exists():
        parser.error(f"run 'make scale' in '{arguments.build}' first")
    if arguments.ticks:
        nodes = count(build, ["0", str(arguments.ticks)], OMP_NUM_THREADS=str(NODES))
        print(*(counts.ticks for counts in nodes))
    else:
        show_shares(build, arguments.threads, arguments.rounds, arguments.shards)


main()
