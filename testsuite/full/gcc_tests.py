#!/usr/bin/env python3
"""Runs GCC 12's libgomp tests on an OpenMP runtime. Ends with a line 'N passed, N failed'."""

import argparse
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gcc_suite
from gcc_suite import SuiteError, Test

PROBE = Path(__file__).resolve().parents[1] / "support" / "which-runtime.c"
OUTPUT_LINES = 8
STATS = "openpop-stats.json"


@dataclass(frozen=True)
class Setup:
    """How every test is started."""

    cache: Path
    prefix: list[str]
    environment: dict[str, str]
    timeout_s: float
    origin_only: list[str] | None
    """With --nodes, a line for each test that left the other nodes without work."""


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "openpop", "gcc-tests")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", type=re.compile, metavar="REGEX", help="only tests whose name matches one")
    add("--exclude", action="append", default=[], type=re.compile, metavar="REGEX", help="leave these out")
    add("--runtime", type=Path, metavar="LIBRARY", help="the runtime to test (default: the system's libgomp)")
    add("--prefix", type=shlex.split, default=[], metavar="COMMAND", help="a launcher that loads LIBRARY")
    add("--nodes", type=int, metavar="N", help="spread over N nodes, and list the tests that use only one")
    add("--domains", type=int, choices=(1, 2), help="split the CPUs into this many domains")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="set this for every test")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for each test (default: 60)")
    add("--jobs", type=int, default=1, metavar="N", help="tests at a time (default: 1)")
    add("--cache", type=Path, default=os.environ.get("GCC_TESTS_CACHE", cache), metavar="DIR",
        help="holds sources and programs (default: $GCC_TESTS_CACHE, or %(default)s)")  # fmt: skip
    add("--build-only", action="store_true", help="fill the cache and run nothing")
    add("--list", action="store_true", help="print each test's name, settings and program")
    arguments = parser.parse_args()
    for setting in arguments.env:
        if "=" not in setting:
            parser.error(f"--env {setting!r} is not of the form NAME=VALUE")
    if arguments.nodes and not (arguments.runtime and arguments.nodes > 1 and not arguments.prefix):
        parser.error(f"--nodes {arguments.nodes} must be 2 or more, with --runtime and without --prefix")
    if arguments.jobs < 1:
        parser.error(f"--jobs {arguments.jobs} is not 1 or more")
    return arguments


def domain_list(count: int) -> str:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < count:
        raise SuiteError(f"{count} domains need as many CPUs; this process has {len(cpus)}")
    shares = (cpus[len(cpus) * i // count : len(cpus) * (i + 1) // count] for i in range(count))
    return ",".join("{" + ",".join(map(str, share)) + "}" for share in shares)


def make_setup(arguments: argparse.Namespace) -> Setup:
    settings = ("OMP_", "GOMP_", "OPENPOP_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    prefix = list(arguments.prefix)
    if arguments.nodes:
        command = arguments.runtime.absolute().parents[2] / "bin" / "openpop"
        prefix = [str(command), "run", "-n", str(arguments.nodes), "--placement", "spread", "--stats", STATS]
    if prefix and "/" in prefix[0]:
        prefix[0] = str(Path(prefix[0]).absolute())
    if arguments.runtime and not prefix:
        environment["LD_PRELOAD"] = str(arguments.runtime.absolute())
    if arguments.domains:
        environment["OPENPOP_DOMAINS"] = domain_list(arguments.domains)
    environment.update(setting.split("=", 1) for setting in arguments.env)
    return Setup(
        arguments.cache.resolve(), prefix, environment, arguments.timeout, [] if arguments.nodes else None
    )


def why_on_origin(file: Path) -> str | None:
    """None if the other nodes did work."""
    if not file.stat().st_size:
        return "it ends without calling exit, so nothing is known"
    stats = json.loads(file.read_text(encoding="utf-8"))
    if any(node["threads"] and node["faults"] for node in stats["nodes"][1:]):
        return None
    if not stats["regions"]:
        return "it runs no parallel region"
    if all(region["team_size"] == 1 for region in stats["regions"]):
        return "its teams have one thread"
    return "its teams are nested, belong to a thread of its own, or are bound to the origin's places"


def run(test: Test, setup: Setup) -> tuple[str | None, str]:
    """Returns what went wrong, if anything, and the test's output."""
    binary = gcc_suite.build(test, setup.cache)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*setup.prefix, binary],
            cwd=scratch,
            env=setup.environment | dict(test.environment),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(setup.timeout_s)
            problem = None if status == 0 else f"status {status}" if status > 0 else f"signal {-status}"
        except subprocess.TimeoutExpired:
            problem = f"not done after {setup.timeout_s:g} s"
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if (
            not problem
            and setup.origin_only is not None
            and test.name != PROBE.name
            and (reason := why_on_origin(Path(scratch, STATS)))
        ):
            setup.origin_only.append(f"ORIGIN: {test.name}: {reason}")
        output.seek(0)
        return problem, output.read().decode(errors="replace")


def check_runtime(runtime: Path, setup: Setup) -> None:
    """The loader ignores a preload that it cannot open, and the tests would then pass on libgomp."""
    problem, output = run(Test(PROBE.name, ("gcc", "-fopenmp", str(PROBE)), ()), setup)
    loaded = [line for line in output.splitlines() if line.startswith("/")]
    if problem or loaded != [str(runtime.resolve())]:
        raise SuiteError(f"programs do not run on {runtime} alone ({problem or 'status 0'}):\n{output}")


def passes(test: Test, setup: Setup) -> bool:
    problem, output = run(test, setup)
    if problem:
        tail = "".join(f"\n    {line}" for line in output.splitlines()[-OUTPUT_LINES:])
        print(f"FAIL: {test.name}: {problem}{tail}", flush=True)
    return problem is None


def is_wanted(test: Test, arguments: argparse.Namespace) -> bool:
    included = not arguments.patterns or any(pattern.search(test.name) for pattern in arguments.patterns)
    return included and not any(pattern.search(test.name) for pattern in arguments.exclude)


def main() -> int:
    arguments = parse_arguments()
    setup = make_setup(arguments)
    tests = [test for test in gcc_suite.select(gcc_suite.unpack(setup.cache)) if is_wanted(test, arguments)]
    if not tests:
        raise SuiteError("no test matches; names look like libgomp.c/loop-3.c (see --list)")
    if arguments.list:
        for test in tests:
            settings = (f"{name}={shlex.quote(value)}" for name, value in test.environment)
            print(test.name, *settings, gcc_suite.binary_path(test, setup.cache))
        return 0
    if arguments.runtime:
        check_runtime(arguments.runtime, setup)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda test: gcc_suite.build(test, setup.cache), tests))
    if arguments.build_only:
        return 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = sum(pool.map(lambda test: passes(test, setup), tests))
    if setup.origin_only is not None:
        print(*sorted(setup.origin_only), f"{passed - len(setup.origin_only)} used several nodes", sep="\n")
    print(f"{passed} passed, {len(tests) - passed} failed")
    return 0 if passed == len(tests) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (SuiteError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{Path(__file__).name}: {error}")
