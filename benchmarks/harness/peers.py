"""Finds the other OpenMP runtimes. Nothing is installed or fetched."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

WANTED = ("libgomp 12", "libgomp 16", "libomp")


@dataclass(frozen=True)
class Peer:
    name: str
    library: Path


def _output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
    except OSError:
        return ""


def _named(family: str, version: str, library: Path) -> Peer:
    major = re.match(r"\d+", version)
    return Peer(f"{family} {major[0]}" if major else family, library.resolve())


def _system_libgomp() -> list[Peer]:
    library = Path(_output("gcc", "-print-file-name=libgomp.so.1").strip())
    if not library.is_absolute():
        return []
    # The library can be newer than the compiler, so its package is asked first.
    version = _output("dpkg-query", "-W", "-f=${Version}", "libgomp1") or _output("gcc", "-dumpversion")
    return [_named("libgomp", version, library)]


def _system_libomp() -> list[Peer]:
    return [
        _named("libomp", library.parts[3].removeprefix("llvm-"), library)
        for library in Path("/usr/lib").glob("llvm-*/lib/libomp.so.5")
    ] or [_named("libomp", "", library) for library in Path("/usr").glob("lib*/libomp.so")]


def _in_conda(folder: Path) -> list[Peer]:
    """`folder` is a conda environment, or holds some."""
    return [
        _named(family, record.name.removeprefix(f"{package}-"), library)
        for prefix in (folder, *sorted(folder.glob("*/")))
        for package, family, pattern in (
            ("libgomp", "libgomp", "lib/libgomp.so.1.*"),
            ("llvm-openmp", "libomp", "lib/libomp.so"),
        )
        for record in prefix.glob(f"conda-meta/{package}-[0-9]*.json")
        for library in prefix.glob(pattern)
    ]


def find(folders: list[Path], named: list[Peer]) -> tuple[list[Peer], list[str]]:
    """Each version of libgomp, the newest libomp and the user's own; and a line for each that is missing."""
    found = _system_libgomp() + _system_libomp() + [peer for folder in folders for peer in _in_conda(folder)]
    found = [peer for peer in found if peer.library.is_file()]
    libomps = [peer for peer in found if peer.name.startswith("libomp")]
    libomps.sort(key=lambda peer: int(peer.name.partition(" ")[2] or 0))
    chosen = {peer.name: peer for peer in [*(peer for peer in found if peer not in libomps), *libomps[-1:]]}
    missing = []
    for peer in named:
        if peer.library.is_file():
            chosen[peer.name] = Peer(peer.name, peer.library.resolve())
        else:
            missing.append(f"{peer.name}: there is no file {peer.library}")
    missing += [
        f"{name}: not installed, or not in a folder that --peers names"
        for name in WANTED
        if not any(have.startswith(name) for have in chosen)
    ]
    return list(chosen.values()), missing
