"""Runs one program on one runtime, and makes sure that this runtime and no other was loaded."""

import json
import os
import re
import shlex
import signal
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import RunFailed, RunTooSlow

RUNTIME_FILE = re.compile(r"lib(gomp|omp|iomp5)\b")
CALLERS_SETTINGS = ("OMP_", "GOMP_", "KMP_", "LIBOMP_", "OPENPOP_", "LD_PRELOAD", "LD_DEBUG")


@dataclass(frozen=True)
class Contender:
    name: str
    # None if it uses no OpenMP runtime.
    library: Path | None
    threads: int
    cpus: Sequence[int]
    # `openpop run` and its options. Without them, the library takes the place of libgomp.so.1.
    launcher: Sequence[str] = ()
    nodes: int = 1
    settings: Mapping[str, str] = field(default_factory=dict)
    # A configuration that may thrash is stopped at this many times the first contender's time.
    patience: float | None = None
    # OMP_NUM_THREADS is left unset; `threads` is only for a program that takes the number as an argument.
    default_team: bool = False
    # Runs in place of the case's program.
    program: Path | None = None

    def words(self, command: Sequence[str]) -> list[str]:
        return [*self.launcher, str(self.program or command[0]), *command[1:]]

    def variables(self) -> dict[str, str]:
        size = {} if self.default_team else {"OMP_NUM_THREADS": str(self.threads)}
        return {**size, **self.settings}


@dataclass(frozen=True)
class Run:
    seconds: float
    stdout: str
    stderr: str
    folder: Path
    # Of a job: the share of its time that placement spent on one node.
    on_one_node: float = 0


def command_line(contender: Contender, command: Sequence[str]) -> str:
    settings = contender.variables()
    return shlex.join([*(f"{name}={value}" for name, value in settings.items()), *contender.words(command)])


@contextmanager
def _inherited(folder: Path, cpus: Sequence[int]) -> Iterator[None]:
    """What a child takes from us, and posix_spawn cannot set."""
    former_folder, former_cpus = Path.cwd(), os.sched_getaffinity(0)
    try:
        os.chdir(folder)
        os.sched_setaffinity(0, cpus)
        yield
    finally:
        os.sched_setaffinity(0, former_cpus)
        os.chdir(former_folder)


def _execute(command: list[str], environment: dict[str, str], limit: float) -> tuple[int, float]:
    """Gives the status and the seconds. An alarm is the limit, as a wait with a time-out would poll."""
    child = None

    def stop(*_signal: object) -> None:
        if child:
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)

    files = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, "stdout", os.O_WRONLY | os.O_CREAT, 0o600),
        (os.POSIX_SPAWN_OPEN, 2, "stderr", os.O_WRONLY | os.O_CREAT, 0o600),
    ]
    signal.signal(signal.SIGALRM, stop)
    start = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, limit, 1)
    try:
        # A group, but not a session: the kernel may give each session its own share of the CPUs.
        child = os.posix_spawn(
            command[0], command, environment, file_actions=files, setpgroup=0, setsigdef=[signal.SIGPIPE]
        )
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), time.perf_counter() - start
    except OSError as error:
        raise RunFailed(f"cannot start {command[0]}: {error.strerror}") from error
    except KeyboardInterrupt:
        stop()
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _check_runtime(contender: Contender, folder: Path) -> None:
    started = {
        Path(path).resolve()
        for log in folder.glob("loader.*")
        for path in re.findall(r"calling init: (.+)", log.read_text(errors="surrogateescape"))
    }
    loaded = {path for path in started if RUNTIME_FILE.match(path.name) or path == contender.library}
    if loaded != {contender.library}:
        names = " and ".join(sorted(map(str, loaded))) or "no OpenMP runtime"
        raise RunFailed(f"it loaded {names}, but should load {contender.library} alone")


def _share_on_one_node(contender: Contender, folder: Path) -> float:
    try:
        stats = json.loads((folder / "stats.json").read_text(errors="replace"))
    except (OSError, ValueError) as error:
        raise RunFailed("the job wrote no statistics") from error
    # On a busy machine, placement may recall a thread before its first region.
    used = sum(node["threads"] + node["arrivals"] > 0 for node in stats["nodes"])
    if used != contender.nodes:
        raise RunFailed(f"{used} of the {contender.nodes} nodes had threads")
    whole = sum(placement["time_ns"] for placement in stats["placements"])
    alone = sum(placement["time_ns"] for placement in stats["placements"] if len(placement["nodes"]) == 1)
    return float(alone / whole) if whole else 0


class Launcher:
    def __init__(self, scratch: Path, settings: Mapping[str, str]) -> None:
        self._scratch = scratch
        self._settings = settings
        self._stand_ins: dict[Path, Path] = {}

    def _stand_in(self, library: Path) -> Path:
        """A preloaded libomp has another SONAME, so libgomp would load beside it."""
        if library not in self._stand_ins:
            folder = self._stand_ins[library] = Path(tempfile.mkdtemp(dir=self._scratch))
            (folder / "libgomp.so.1").symlink_to(library)
        return self._stand_ins[library]

    def _environment(self, contender: Contender) -> dict[str, str]:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(CALLERS_SETTINGS)
        }
        environment |= {**self._settings, **contender.variables()}
        if contender.library and not contender.launcher:
            folders = [str(self._stand_in(contender.library)), environment.get("LD_LIBRARY_PATH")]
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return environment

    @contextmanager
    def run(
        self, contender: Contender, command: Sequence[str], limit: float, watch: bool = True
    ) -> Iterator[Run]:
        """Runs in an empty folder, which lasts as long as the context. Watching adds about a millisecond."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            environment = self._environment(contender)
            watch = watch and contender.library is not None
            has_stats = watch and contender.nodes > 1
            if watch:
                environment |= {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(folder / "loader")}
            if has_stats:
                environment["OPENPOP_STATS"] = str(folder / "stats.json")
            with _inherited(folder, contender.cpus):
                status, seconds = _execute(contender.words(command), environment, limit)
            stdout, stderr = ((folder / name).read_text(errors="replace") for name in ("stdout", "stderr"))
            if seconds >= limit:
                raise RunTooSlow(f"it was stopped after {limit:.3g} s")
            if status:
                cause = (
                    f"status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"
                )
                last = (stderr.strip() or stdout.strip()).rpartition("\n")[2][:300]
                raise RunFailed(f"it ended with {cause}: {last}" if last else f"it ended with {cause}")
            if watch:
                _check_runtime(contender, folder)
            yield Run(
                seconds, stdout, stderr, folder, _share_on_one_node(contender, folder) if has_stats else 0
            )
