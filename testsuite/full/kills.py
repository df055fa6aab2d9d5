"""Kills a seeded random process of a job at a seeded random moment, and checks how the job ends.

All nodes run on this machine: started by `openpop run -n`, by an ssh that stays here, or as srun would.
"""

import argparse
import collections
import contextlib
import os
import random
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LAUNCHERS = ("local", "ssh", "ssh-elsewhere", "srun")
TICK_S = 0.002
# A longer tick is a stall of the machine, in which the job did not run either.
LONGEST_TICK_S = 0.1
HANG_S = 60
SSH = '#!/bin/bash\necho $$ >"${*: -2:1}.pid"\nexec sh -c "${*: -1}"\n'


@dataclass
class Outcome:
    kind: str
    seconds: float = 0
    problem: str = ""


def children(pid: int) -> list[int]:
    try:
        return [
            int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text(encoding="ascii").split()
        ]
    except OSError:
        return []


class Job:
    """Every process of the job holds the pipe of stderr, so its end shows that none is left."""

    def __init__(self, openpop: str, program: list[str], launcher: str, nodes: int, folder: Path) -> None:
        self.launcher, self.nodes, self.folder = launcher, nodes, folder
        self.hosts = ["127.0.0.1" if launcher == "ssh" else "192.0.2.1"] + [
            f"n{node}" for node in range(1, nodes)
        ]
        (folder / "ssh").write_text(SSH, encoding="ascii")
        run = [openpop, "run", "--placement", "spread", "--interface", "lo", "--join-timeout", "9999"]
        run += ["--stats", "stats.json", "--ssh", "bash ssh", "--shared-folder", str(folder)]
        tasks: list[dict[str, str]] = [{}]
        if launcher == "local":
            run += ["-n", str(nodes)]
        elif launcher == "srun":
            tasks = [{"SLURM_STEP_NUM_TASKS": str(nodes), "SLURM_PROCID": str(node)} for node in range(nodes)]
        else:
            run += ["--hosts", ",".join(self.hosts)]
        self.errors, writer = os.pipe()
        self.said = b""
        self.tasks = [
            subprocess.Popen(
                run + program, cwd=folder, env=os.environ | task, stdin=subprocess.DEVNULL, stderr=writer
            )
            for task in tasks
        ]
        os.close(writer)
        # Only srun knows of a task that dies before it calls the origin. This file shows that all have.
        while launcher == "srun" and not (folder / "stats.json").exists() and self.tick():
            pass

    def tick(self) -> bool:
        """Waits a moment. False once the job is gone."""
        if not select.select([self.errors], [], [], TICK_S)[0]:
            return True
        more = os.read(self.errors, 4096)
        self.said += more
        return bool(more)

    def run_for(self, limit_s: float) -> float | None:
        """How long the job lasted, less the machine's stalls; or None if it goes on."""
        seconds, last = 0.0, time.monotonic()
        while seconds < limit_s:
            going, now = self.tick(), time.monotonic()
            seconds, last = seconds + min(now - last, LONGEST_TICK_S), now
            if not going:
                return seconds
        return None

    def supervisor(self, node: int) -> int | None:
        if self.launcher == "srun":
            return self.tasks[node].pid
        if self.launcher == "ssh" and node == 0:
            return self.tasks[0].pid
        try:
            return int((self.folder / f"{self.hosts[node]}.pid").read_text(encoding="ascii"))
        except (OSError, ValueError):
            return None

    def program(self, node: int) -> int | None:
        if self.launcher == "local":
            nodes = children(self.tasks[0].pid)
            # Once one has been reaped, the list no longer tells which is which.
            return nodes[node] if len(nodes) == self.nodes else None
        supervisor = self.supervisor(node)
        supervisors = {self.supervisor(other) for other in range(self.nodes)}
        for child in set(children(supervisor) if supervisor else []) - supervisors:
            with contextlib.suppress(OSError):
                if b"openpop-job" in Path(f"/proc/{child}/maps").read_bytes():
                    return child
        return None

    def finish(self) -> int:
        """The worst status, as srun gives it."""
        os.close(self.errors)
        return max(abs(task.wait()) for task in self.tasks)

    def completed(self) -> bool:
        return (self.folder / "stats.json").exists() and (self.folder / "stats.json").stat().st_size > 0


def judge(job: Job, node: int, is_supervisor: bool, status: int) -> tuple[str, str]:
    """The kind of end, and what is wrong with it."""
    lines = job.said.decode(errors="replace").splitlines()
    if not lines and job.completed():
        return "after the program's work", ""
    # These are the very process, or look like the one, that the user's shell reports.
    if node == 0 and (job.launcher == "local" or (job.launcher == "ssh" and is_supervisor)):
        return (
            "as the command itself",
            "" if status == signal.SIGKILL and not lines else "not silently, by SIGKILL",
        )
    if len(lines) != 1 or not re.match(rf"openpop: (cannot start )?node {node}\b", lines[0]):
        return "failed", f"not one message about node {node}"
    early = "before the program started" in lines[0] or "cannot start" in lines[0]
    return "while connecting" if early else "with one message", "" if status else "no failure status"


def describe_hang(job: Job) -> str:
    pids, found = [task.pid for task in job.tasks], []
    for pid in pids:
        pids += children(pid)
        with contextlib.suppress(OSError):
            found.append(f"{pid} {Path(f'/proc/{pid}/wchan').read_text(encoding='ascii')}")
    for task in job.tasks:
        task.kill()
    return "it hangs: " + ", ".join(found)


def kill_once(job: Job, chance: random.Random, duration_s: float) -> Outcome:
    node = chance.randrange(job.nodes)
    wants_supervisor = job.launcher != "local" and chance.random() < 0.5
    # Starting and ending are short, and hold most of the cases.
    part = chance.choice([chance.uniform(0, 0.3), chance.uniform(0, 1), chance.uniform(0.8, 1)])
    over = job.run_for(part * duration_s) is not None
    victim, is_supervisor = None, False
    while not over and not victim:
        victim = None if wants_supervisor else job.program(node)
        if not victim and job.launcher != "local":
            victim, is_supervisor = job.supervisor(node), True
        over = not victim and not job.tick()
    if over or not victim:
        status = job.finish()
        return Outcome(
            "too late", problem="" if status == 0 and not job.said else f"status {status} without a kill"
        )
    with contextlib.suppress(ProcessLookupError):
        os.kill(victim, signal.SIGKILL)
    seconds = job.run_for(HANG_S)
    hang = describe_hang(job) if seconds is None else ""
    status = job.finish()
    kind, problem = judge(job, node, is_supervisor, status)
    if hang or problem:
        role = "supervisor" if is_supervisor else "program"
        problem = f"node {node}'s {role}, status {status}: {hang or problem}"
    return Outcome(kind, seconds or 0, problem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--kills", type=int, default=16, help="seeds that come too late do not count")
    parser.add_argument("openpop")
    parser.add_argument("program", nargs="+", help="one that fails unless every node works")
    options = parser.parse_args()

    durations: dict[tuple[str, int], float] = {}
    kinds: collections.Counter[str] = collections.Counter()
    slowest, problems, seed = 0.0, 0, options.first
    while kinds.total() - kinds["too late"] < options.kills:
        shape = LAUNCHERS[seed % len(LAUNCHERS)], 2 + seed // len(LAUNCHERS) % 3
        with tempfile.TemporaryDirectory() as folder:
            job = Job(options.openpop, options.program, *shape, Path(folder))
            if shape not in durations:
                durations[shape] = job.run_for(10 * HANG_S) or 0
                if not durations[shape] or job.finish() or job.said or not job.completed():
                    sys.exit(f"{shape} fails without a kill: {job.said!r} {describe_hang(job)}")
                continue
            outcome = kill_once(job, random.Random(seed), durations[shape])
        if outcome.kind == "too late":
            durations[shape] *= 0.8
        print(f"seed {seed} {shape}: {outcome.kind}, {outcome.seconds:.2f} s {job.said!r}", flush=True)
        if outcome.problem:
            print(f"FAIL: {outcome.problem}")
            problems += 1
        kinds[outcome.kind] += 1
        slowest, seed = max(slowest, outcome.seconds), seed + 1
    print(f"{dict(kinds)}; {problems} wrong; the slowest took {slowest:.2f} s")
    return problems > 0


if __name__ == "__main__":
    sys.exit(main())
