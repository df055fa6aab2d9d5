"""The link between the nodes of a job on this machine: loopback, as it is or slowed."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

from . import Refusal

LINKS = {"loopback": "loopback", "gigabit": "1 Gbit/s"}
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000


def _configure(line: str) -> None:
    name, *arguments = line.split()
    tool = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not tool:
        raise Refusal(f"a slow link needs '{name}': install iproute2")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Refusal(f"'{line}' failed: {done.stderr.strip()}")


def _leave_the_network() -> None:
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        raise Refusal(f"a slow link needs a network namespace: {os.strerror(ctypes.get_errno())}")
    if user:
        try:
            for name, line in (
                ("setgroups", "deny"),
                ("uid_map", f"0 {user} 1"),
                ("gid_map", f"0 {group} 1"),
            ):
                Path("/proc/self", name).write_text(line)
        except OSError as error:
            raise Refusal(f"a slow link needs root, or a user namespace: {error.strerror}") from error
    _configure("ip link set lo up")


class Link:
    """Only a private one can be slowed. It takes this process into a network namespace of its own."""

    def __init__(self, private: bool) -> None:
        self._private = private
        self._name = "loopback"
        if private:
            _leave_the_network()
            self.choose("gigabit")

    def choose(self, name: str) -> None:
        if name == self._name:
            return
        if not self._private:
            raise Refusal("the machine's own loopback is never slowed")
        if name == "gigabit":
            _configure("tc qdisc add dev lo root tbf rate 1gbit burst 256k latency 20ms")
        else:
            _configure("tc qdisc del dev lo root")
        self._name = name
