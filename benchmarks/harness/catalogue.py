"""The outside programs: their file names, arguments and checks. The user builds them."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from . import Refusal, RunFailed
from .launch import Run

MOST_FILES = 500_000
NPB_NAME = re.compile(r"(bt|cg|ep|ft|is|lu|mg|sp|ua)\.([SWABCDEF])(\.x)?")
NPB_IN_PAPER = ("bt", "cg", "ep", "sp")
# Their MPI versions need a square number of ranks.
NPB_SQUARE = ("bt", "sp")

# Gives what all runs must agree on, or raises RunFailed.
Check = Callable[[Run], str]


def _npb_verified(run: Run) -> str:
    if not re.search(r"Verification\s*=\s*SUCCESSFUL", run.stdout):
        raise RunFailed("wrong result: it does not report a successful verification")
    return ""


def _files(*names: str) -> Check:
    def check(run: Run) -> str:
        digest = hashlib.sha256()
        for name in names:
            path = run.folder / name
            content = path.read_bytes() if path.is_file() else b""
            if not content:
                raise RunFailed(f"it wrote no {name}")
            if b"nan" in content:
                raise RunFailed(f"wrong result: {name} holds a NaN")
            digest.update(content)
        return f"{', '.join(names)} with digest {digest.hexdigest()[:16]}"

    return check


def _writes(name: str) -> Check:
    def check(run: Run) -> str:
        _files(name)(run)
        return ""

    return check


def _prints(text: str) -> Check:
    def check(run: Run) -> str:
        if text not in run.stdout:
            raise RunFailed(f"it did not print '{text}'")
        return ""

    return check


def _shows(pattern: str, what: str) -> Check:
    def check(run: Run) -> str:
        if not (found := re.search(pattern, run.stdout)):
            raise RunFailed(f"wrong result: it printed no {what}")
        return f"{what} {found[1]}"

    return check


def _lud_verified(run: Run) -> str:
    if "dismatch" in run.stdout:
        raise RunFailed("wrong result: the factors' product is not the matrix")
    return _prints("Time consumed")(run)


@dataclass(frozen=True)
class Recipe:
    # {threads} and {input} are filled in.
    arguments: str
    check: Check
    # Patterns for the input's name. Of several files, the largest is taken.
    inputs: tuple[str, ...] = ()
    # A smaller run that is checked before each timed one, where the check would swamp the time.
    trial: str | None = None
    # In place of `arguments`, for a run of more than 3 s on one core.
    longer: str | None = None
    note: str | None = None
    in_paper: bool = True
    # Whether the paper found that it gains from a second node.
    scales: bool = False


RECIPES = {
    "XSBench": Recipe(
        "-t {threads} -s small", _shows(r"checksum: (\d+) \(Valid\)", "valid checksum"), in_paper=False
    ),
    "blackscholes": Recipe("{threads} {input} prices", _files("prices"), ("in_*.txt",), scales=True),
    "euler3d_cpu": Recipe(
        "{input}", _files("density", "momentum", "density_energy"), ("fvcorr.domn.*", "mesh.*")
    ),
    "kmeans": Recipe(
        "-n {threads} -k 16 -i {input}",
        _prints("Time for process"),
        ("kdd_cup", "kmeans.[0-9]*"),
        note="result not checked: it prints none",
        scales=True,
    ),
    "lavaMD": Recipe(
        "-cores {threads} -boxes1d 10",
        _prints("Total time"),
        longer="-cores {threads} -boxes1d 13",
        note="result not checked: the clock seeds its input",
        scales=True,
    ),
    "lud_omp": Recipe(
        "-n {threads} -s 2400",
        _lud_verified,
        trial="-n {threads} -s 256 -v",
        longer="-n {threads} -s 4096",
        note="checked at size 256",
    ),
    "lulesh": Recipe(
        "-s 60 -i 12", _shows(r"Final Origin Energy *= *(\d\S*)", "final energy"), in_paper=False
    ),
    "sc_omp": Recipe(
        "10 20 32 28672 28672 1000 none centres {threads}",
        _writes("centres"),
        longer="10 20 256 8192 8192 1000 none centres {threads}",
        note="result not checked: with several threads it varies from run to run",
    ),
}


@dataclass(frozen=True)
class Program:
    name: str
    path: Path
    recipe: Recipe
    input: Path | None
    # The same NPB program and class, built from NPB's MPI version.
    mpi: Path | None = None

    def command(self, threads: int, arguments: str | None = None) -> list[str]:
        words = (arguments or self.recipe.arguments).split()
        return [str(self.path), *(word.format(threads=threads, input=self.input) for word in words)]

    def has_runtime_loops(self) -> bool:
        """Whether OMP_SCHEDULE can reach any of its loops."""
        return bool(re.search(rb"GOMP_\w*loop\w*_runtime", self.path.read_bytes()))


def _walk(folder: Path) -> Iterator[Path]:
    for parent, _folders, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


def _recipe(path: Path) -> Recipe | None:
    # Rodinia builds a serial kmeans under the same name.
    if path.parent.name == "kmeans_serial":
        return None
    if npb := NPB_NAME.fullmatch(path.name):
        return Recipe("", _npb_verified, in_paper=npb[1] in NPB_IN_PAPER, scales=npb[1] == "ep")
    # LULESH builds itself as lulesh2.0.
    return RECIPES.get(path.name.removesuffix("2.0"))


def _npb_key(path: Path) -> str | None:
    npb = NPB_NAME.fullmatch(path.name)
    return f"{npb[1]}.{npb[2]}" if npb else None


def _is_npb_for_mpi(path: Path) -> bool:
    """Both versions give their programs the same names."""
    return bool(_npb_key(path) and re.search(rb"MPI_Init\0|mpi_init_", path.read_bytes()))


def find(folder: Path) -> tuple[list[Program], list[str]]:
    """The known programs in and below `folder`, and a line for each that cannot run."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder")
    folder = folder.resolve()
    files = list(islice(_walk(folder), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise Refusal(f"{folder} holds more than the limit of {MOST_FILES} files")
    known = {
        path: recipe
        for path in sorted(files)
        if (recipe := _recipe(path)) and path.is_file() and os.access(path, os.R_OK | os.X_OK)
    }
    for_mpi = [path for path in known if _is_npb_for_mpi(path)]
    known = {path: recipe for path, recipe in known.items() if path not in for_mpi}
    twins = {_npb_key(path): path for path in for_mpi}
    names = [path.name for path in known]
    if not known:
        raise Refusal(
            f"{folder} holds no NPB program for OpenMP, such as ep.A.x, and none of {', '.join(RECIPES)}"
        )
    programs = []
    absent = [name for name, recipe in RECIPES.items() if recipe not in known.values()]
    skipped = [f"{', '.join(absent)}: not in {folder}"] if absent else []
    for path, recipe in known.items():
        name = path.name if names.count(path.name) == 1 else str(path.relative_to(folder))
        inputs = [
            file for pattern in recipe.inputs for file in files if file.match(pattern) and file.is_file()
        ]
        mpi = twins.get(_npb_key(path))
        if mpi and path.name.startswith(NPB_SQUARE):
            skipped.append(f"{name} with MPI: it needs a square number of ranks")
            mpi = None
        if recipe.inputs and not inputs:
            skipped.append(f"{name}: no input named {' or '.join(recipe.inputs)} in {folder}")
        else:
            largest = max(inputs, key=os.path.getsize, default=None)
            programs.append(Program(name, path, recipe, largest, mpi))
    return programs, skipped
