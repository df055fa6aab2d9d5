"""GCC 12's libgomp test suite: unpacks it from Debian's source package, picks the tests and builds them."""

import hashlib
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path("/usr/src/gcc-12")
EXCLUSIONS = Path(__file__).with_name("gcc-exclusions.txt")
EXPECTED_COUNT = 1080
FOLDERS = ("libgomp.c", "libgomp.c++", "libgomp.c-c++-common", "libgomp.fortran")
FORTRAN = (".f", ".f90", ".f95", ".f03", ".F", ".F90")
COMPILERS = {".c": "gcc", ".C": "g++"} | dict.fromkeys(FORTRAN, "gfortran")
BUILD_TIMEOUT_S = 900

DIRECTIVE = re.compile(r"\{\s*(dg-[a-z-]+)\s+(.*)\}")
NEEDS_DEVICE = re.compile(r"offload_device(_nonshared_as)?\b|offload_target")
ALL_TARGETS = re.compile(r'"[^"]*" \{ \*-\*-\* \}')


class SuiteError(Exception):
    """The suite cannot be set up."""


@dataclass(frozen=True)
class Test:
    name: str
    command: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]


def unpack(cache: Path) -> Path:
    """Returns the folder of the suite's sources. Nothing of libgomp itself is unpacked."""
    sources = cache / "testsuite"
    if sources.is_dir():
        return sources
    archives = sorted(PACKAGE.glob("gcc-12*.tar.*"))
    if not archives:
        raise SuiteError(f"no GCC archive in {PACKAGE}: install the package gcc-12-source")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        member = ["--strip-components=2", "--wildcards", "--no-wildcards-match-slash", "*/libgomp/testsuite"]
        subprocess.run(["tar", "-xf", archives[0], "-C", scratch, "--no-same-owner", *member], check=True)
        Path(scratch, "testsuite").rename(sources)
    return sources


def is_runnable(source: Path, directives: list[tuple[str, str]]) -> bool:
    """Whether GCC's own harness would run this file and expect success, on a host without a GPU."""
    actions = [text.split()[0] for kind, text in directives if kind == "dg-do"]
    default = "compile" if source.suffix in FORTRAN else "run"
    if (actions[0] if actions else default) != "run":
        return False
    return not any(
        kind == "dg-shouldfail"
        or (kind == "dg-skip-if" and ALL_TARGETS.fullmatch(text))
        or (kind in ("dg-do", "dg-require-effective-target") and NEEDS_DEVICE.search(text))
        for kind, text in directives
    )


def words(text: str, source: Path) -> list[str]:
    """A directive's argument, or nothing if it is meant for particular targets."""
    argument, _, selector = text.partition("{")
    if selector and not (source.suffix == ".c" and selector.split() == ["target", "c", "}"]):
        return []
    return " ".join(shlex.split(argument)).split()


def describe(source: Path, name: str, directives: list[tuple[str, str]]) -> Test:
    command = [COMPILERS[source.suffix], "-fopenmp", "-O2", "-w", str(source)]
    environment = []
    for kind, text in directives:
        if kind in ("dg-options", "dg-additional-options"):
            command += [word for word in words(text, source) if not word.startswith("-fdump-")]
        elif kind == "dg-additional-sources":
            command += [str(source.parent / word) for word in words(text, source)]
        elif kind == "dg-set-target-env-var":
            variable, value = shlex.split(text)
            environment.append((variable, value))
    return Test(name, (*command, "-lm"), tuple(environment))


def select(sources: Path) -> list[Test]:
    lines = EXCLUSIONS.read_text().splitlines()
    excluded = {line for line in lines if line and not line.startswith("#")}
    tests = []
    for source in sorted(path for folder in FOLDERS for path in (sources / folder).rglob("*")):
        name = str(source.relative_to(sources))
        if source.suffix not in COMPILERS or name in excluded:
            continue
        found = DIRECTIVE.findall(source.read_text(errors="replace"))
        directives = list(dict.fromkeys((kind, text.strip()) for kind, text in found))
        if is_runnable(source, directives):
            tests.append(describe(source, name, directives))
    if len(tests) < EXPECTED_COUNT:
        raise SuiteError(f"{sources} has {len(tests)} runnable tests, not the {EXPECTED_COUNT} of GCC 12.2")
    return tests


def binary_path(test: Test, cache: Path) -> Path:
    """The name holds a digest of the command, so that a changed command builds anew."""
    digest = hashlib.sha256("\0".join(test.command).encode()).hexdigest()[:8]
    return cache / "bin" / f"{test.name}.{digest}"


def build(test: Test, cache: Path) -> Path:
    """Returns the program, built now or earlier. Several processes may share one cache."""
    binary = binary_path(test, cache)
    if binary.exists():
        return binary
    binary.parent.mkdir(parents=True, exist_ok=True)
    # Fortran writes its module files where it runs, and many tests use the same names.
    with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
        compiler = subprocess.run(
            [*test.command, "-o", "program"],
            cwd=scratch,
            capture_output=True,
            text=True,
            timeout=BUILD_TIMEOUT_S,
            check=False,
        )
        if compiler.returncode != 0:
            raise SuiteError(f"cannot build {test.name}:\n{shlex.join(test.command)}\n{compiler.stderr}")
        Path(scratch, "program").rename(binary)
    return binary
