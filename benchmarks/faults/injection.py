"""The faults: a seeded plan of them, and how each is done and then mended."""

import random
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from benchmarks.faults.known import MISBEHAVIOURS, Solver
from benchmarks.faults.parts import LEASE_SECONDS, Parts, Service
from benchmarks.faults.workload import STALL_SECONDS
from deskfarm.core.errors import Outage
from tests.support.desktops import eventually

POLICY_TIMEOUT = 5

KINDS = (
    "worker killed",
    "worker frozen",
    "scheduler killed",
    "Redis restarted",
    "Redis wiped",
    "MinIO away",
    "MinIO full",
    "desktop killed",
    *MISBEHAVIOURS,
)


@dataclass(frozen=True)
class Fault:
    kind: str
    at: float
    """The share of the episodes that have ended when it begins."""
    seconds: float
    pick: int
    """Chooses among workers, schedulers or desktops."""


def plan(seed: int, rounds: int) -> list[Fault]:
    """Each round has every kind once. A third begin with the one before, and so overlap it."""
    dice, faults = random.Random(seed), list[Fault]()
    kinds = [kind for _ in range(rounds) for kind in dice.sample(KINDS, len(KINDS))]
    for number, kind in enumerate(kinds, 1):
        at = faults[-1].at if faults and dice.random() < 1 / 3 else number / (len(kinds) + 1)
        outlasts_a_lease = dice.random() < (0.75 if kind == "worker frozen" else 0.2)
        seconds = dice.uniform(0.2, 2) + LEASE_SECONDS * outlasts_a_lease
        faults.append(Fault(kind, at, seconds, dice.randrange(1000)))
    return faults


class Injector:
    """Faults of different parts overlap. Those of one part wait their turn."""

    def __init__(self, parts: Parts, solver: Solver) -> None:
        self.landed = Counter[str]()
        self.cgroups: set[Path] = set()
        """Those of the desktops that were running when something was killed."""
        self.wants_desktop = threading.Event()
        self._parts = parts
        self._solver = solver
        self._turns = defaultdict[str, threading.Lock](threading.Lock)

    def inject(self, fault: Fault) -> None:
        """Call it on a thread that lasts as long as the farm, since it starts processes."""
        parts, part = self._parts, fault.kind.split()[0]
        group = parts.schedulers if part == "scheduler" else parts.workers
        service = group[fault.pick % len(group)]
        ways: dict[str, Callable[[Fault], None]] = {
            "worker killed": partial(self._kill, service),
            "worker frozen": partial(self._freeze, service),
            "scheduler killed": partial(self._kill, service),
            "Redis restarted": partial(self._restart_redis, wiped=False),
            "Redis wiped": partial(self._restart_redis, wiped=True),
            "MinIO away": self._stop_minio,
            "MinIO full": self._fill_minio,
            "desktop killed": self._kill_desktop,
            **dict.fromkeys(MISBEHAVIOURS, self._misbehave),
        }
        with self._turns[service.name if part in ("worker", "scheduler") else part]:
            ways[fault.kind](fault)
        with self._turns["count"]:
            self.landed[fault.kind] += 1

    def _kill(self, service: Service, fault: Fault) -> None:
        self._desktops()
        service.kill()
        time.sleep(fault.seconds)
        service.await_start()

    def _freeze(self, service: Service, fault: Fault) -> None:
        service.freeze()
        time.sleep(fault.seconds)
        service.process.resume()

    def _restart_redis(self, fault: Fault, *, wiped: bool) -> None:
        """Unless it is wiped it loses its last half second, as in a power cut or a failover."""
        redis = self._parts.redis
        snapshot = Path(redis.client.config_get("dir")["dir"], "dump.rdb")
        if not wiped:
            redis.client.save()
            time.sleep(0.5)
        redis.kill()
        time.sleep(fault.seconds)
        redis.start()
        snapshot.unlink(missing_ok=True)

    def _stop_minio(self, fault: Fault) -> None:
        self._parts.minio.kill()
        time.sleep(fault.seconds)
        self._parts.minio.start()

    def _fill_minio(self, fault: Fault) -> None:
        def refuses() -> bool:
            fill()
            try:
                self._parts.store.put("canary", b"")
            except Outage:
                return True
            return False

        with self._parts.disk.full() as fill:
            eventually(refuses)
            time.sleep(fault.seconds)

    def _kill_desktop(self, fault: Fault) -> None:
        def kill() -> bool:
            with suppress(psutil.NoSuchProcess):
                if desktops := self._desktops():
                    top = desktops[fault.pick % len(desktops)]
                    for process in (top, *top.children(recursive=True)):
                        with suppress(psutil.NoSuchProcess):
                            process.kill()
                    return True
            return False

        self.wants_desktop.set()
        eventually(kill, STALL_SECONDS)
        self.wants_desktop.clear()

    def _misbehave(self, fault: Fault) -> None:
        with self._solver.misbehaving(fault.kind) as met:
            eventually(met.is_set, STALL_SECONDS)
            time.sleep(fault.seconds)
        if fault.kind == "policy silent":
            # Two silences in a row could time one request out three times, which stops its run.
            time.sleep(2 * POLICY_TIMEOUT)

    def _desktops(self) -> list[psutil.Process]:
        """The top process of each real desktop. Their cgroups are noted on the way."""
        tops = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if found := re.search(r"group=(/sys/fs/cgroup\S+)", " ".join(process.cmdline())):
                    self.cgroups.add(Path(found[1]))
                parent = process.parent()
                if process.name() == "bwrap" and parent and parent.name() != "bwrap":
                    has_screen = "Xvfb" in (p.name() for p in process.children(recursive=True))
                    tops += [process] if has_screen else []
        return tops
