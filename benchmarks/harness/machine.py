"""The machine and the build that a comparison runs on."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import Refusal


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def cores_for_nodes() -> list[int]:
    """One CPU of each core that we may use; or all CPUs, if they are one core's."""
    first: dict[str, int] = {}
    for cpu in cpus():
        siblings = _text(Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
        first.setdefault(siblings or str(cpu), cpu)
    return list(first.values()) if len(first) > 1 else cpus()


def describe() -> str:
    model = re.search(r"^model name\s*: (.*)", _text(Path("/proc/cpuinfo")), re.MULTILINE)
    return (
        f"{model[1] if model else platform.machine()}, {len(cpus())} CPUs, Linux {platform.release()},"
        f" load {os.getloadavg()[0]:.1f} at the start"
    )


@dataclass(frozen=True)
class Build:
    folder: Path

    def file(self, name: str) -> Path:
        path = self.folder / name
        if not path.is_file():
            raise Refusal(f"{self.folder} holds no {name}: run make there, or name the build with --build")
        return path

    @property
    def openpop(self) -> Path:
        return self.file("bin/openpop")

    @property
    def runtime(self) -> Path:
        return self.file("lib/openpop/libopenpop.so").resolve()

    def describe(self) -> str:
        config = _text(self.folder / "config/config.h")
        version = re.search(r'^#define PACKAGE_STRING "(.*)"', config, re.MULTILINE)
        checked = re.search(r"^#define \w*ASSERTIONS 1", config, re.MULTILINE)
        return (version[1] if version else "libopenpop") + (
            ", with assertions, which slow it" if checked else ""
        )

    def why_no_jobs(self) -> str | None:
        """Why this machine or build has no jobs of two nodes. Any other failure is left to the timed runs."""
        if len(cpus()) < 2:
            return "two nodes need two CPUs"
        command = [str(self.openpop), "run", "-n", "2", "--placement", "spread", "true"]
        message = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        ).stderr
        known = "this system does not allow" in message or "without cluster support" in message
        return message.strip() if known else None


def find_build(given: Path | None) -> Build:
    here = Path.cwd() if Path("bin/openpop").is_file() else Path(__file__).parents[2] / "build"
    return Build((given or here).resolve())
