"""Who competes: the runtimes on one machine, and our configurations on two nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import machine
from .launch import Contender
from .machine import Build
from .peers import Peer
from .results import Table

OURS = "libopenpop"


@dataclass(frozen=True)
class Lineup:
    build: Build
    peers: list[Peer]

    def others(self, cpus: Sequence[int], threads: int) -> list[Contender]:
        return [Contender(peer.name, peer.library, threads, cpus) for peer in self.peers]

    def ours(self, cpus: Sequence[int], threads: int, name: str = OURS) -> Contender:
        return Contender(name, self.build.runtime, threads, cpus, [str(self.build.openpop), "run"])

    def job(
        self,
        name: str,
        cpus: Sequence[int],
        settings: Mapping[str, str] | None = None,
        patience: float | None = None,
    ) -> Contender:
        launcher = [str(self.build.openpop), "run", "-n", "2"]
        return Contender(name, self.build.runtime, len(cpus), cpus, launcher, 2, settings or {}, patience)

    def one_machine(self, threads_a_cpu: int = 1) -> list[Contender]:
        cpus = machine.cpus()
        threads = threads_a_cpu * len(cpus)
        return [*self.others(cpus, threads), self.ours(cpus, threads)]

    def table_against_peers(self, name: str, title: str, unit: str = "s") -> Table:
        return Table(name, title, unit, "time", [OURS], [peer.name for peer in self.peers])

    def two_nodes_against_libgomp(self, name: str, what: str) -> tuple[Table, list[Contender]]:
        cpus = machine.cores_for_nodes()[:2]
        libgomp = [peer for peer in self.others(cpus, 2) if peer.name.startswith("libgomp")][:1]
        job = self.job("two nodes", cpus)
        title = f"{what} on two one-core nodes over loopback, against one process on the same cores"
        return Table(name, title, "s", "speed", [job.name], [peer.name for peer in libgomp]), [*libgomp, job]
