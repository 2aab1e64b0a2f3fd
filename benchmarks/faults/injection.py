"""How each fault is done and then mended. It counts only once the farm has met it."""

import logging
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.faults.known import MISBEHAVIOURS, Solver
from benchmarks.faults.parts import Parts, Service
from benchmarks.faults.plan import Fault
from benchmarks.faults.workload import STALL_SECONDS
from deskfarm.ledger.broker import OFFERS
from tests.support.links import REFUSED, Link

log = logging.getLogger(__name__)

POLICY_TIMEOUT = 5

_SILENCES = ("policy silent", "link to model, silent")


class Injector:
    """Faults of different parts and links overlap. Those of one wait their turn."""

    def __init__(self, parts: Parts, solver: Solver, model_link: Link) -> None:
        self.landed = Counter[str]()
        self.cgroups: set[Path] = set()
        """Those of the desktops that were running when something was killed."""
        self.wants_desktop = threading.Event()
        self._parts = parts
        self._solver = solver
        self._model_link = model_link
        self._turns = defaultdict[object, threading.Lock](threading.Lock)
        self._stopping = threading.Event()

    def inject(self, fault: Fault) -> None:
        """Call it on a thread that lasts as long as the farm, since it starts processes."""
        parts, part = self._parts, fault.kind.split()[0]
        groups = {"scheduler": parts.schedulers, "worker": parts.workers}
        group = groups.get(part, parts.services)
        service = group[fault.pick % len(group)]
        turn: object = service if part in groups else part
        ways: dict[str, Callable[[Fault], None]] = {
            "worker killed": partial(self._kill, service),
            "worker frozen": partial(self._freeze, service),
            "worker cut off": partial(self._cut_off, service),
            "scheduler killed": partial(self._kill, service),
            "desktop killed": self._kill_desktop,
            "Redis restarted": partial(self._restart_redis, wiped=False),
            "Redis wiped": partial(self._restart_redis, wiped=True),
            "Redis failover, old one lingers": partial(self._fail_over, lingers=True),
            "Redis failover, old one vanishes": partial(self._fail_over, lingers=False),
            "MinIO away": self._stop_minio,
            "MinIO full": self._fill_minio,
            **dict.fromkeys(MISBEHAVIOURS, self._misbehave),
        }
        if part == "link":
            to, way = fault.kind.removeprefix("link to ").split(", ")
            turn = link = self._model_link if to == "model" else service.links[to]
            ways[fault.kind] = partial(self._fail_link, link, to, way)
        with self._after_any_silence(fault), self._turns[turn]:
            if self._stopping.is_set():
                return
            log.info("Begins: %s, on %s", fault, service.name)
            ways[fault.kind](fault)
            log.info("Mended: %s", fault)
        with self._turns["count"]:
            self.landed[fault.kind] += 1

    def stop(self) -> None:
        """Begin no more faults, and give up those that have yet to hit."""
        self._stopping.set()

    def await_work(self, service: Service) -> None:
        """Until a worker stores a result, or a scheduler sends an offer.

        The others would hide that one is stuck, and so would its restart.
        """
        is_worker = service in self._parts.workers
        to, text = ("store", b"/results/") if is_worker else ("Redis", OFFERS.encode())
        with _watching([service.links[to]], text) as worked:
            self._await(worked.is_set, f"{service.name} did no work")

    def _await(self, condition: Callable[[], object], otherwise: str = "nothing met it") -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while not condition():
            if self._stopping.wait(0.02):
                raise InterruptedError
            if time.monotonic() > deadline:
                raise TimeoutError(f"{otherwise} for {STALL_SECONDS} s")

    def _last(self, fault: Fault, hit: threading.Event) -> None:
        self._await(hit.is_set)
        time.sleep(fault.seconds)

    def _links_to(self, server: str) -> list[Link]:
        return [service.links[server] for service in self._parts.services]

    @contextmanager
    def _after_any_silence(self, fault: Fault) -> Iterator[None]:
        """Two silences in a row could time one request out three times, which stops its run."""
        if fault.kind not in _SILENCES:
            yield
            return
        with self._turns["silence"]:
            yield
            self._stopping.wait(2 * POLICY_TIMEOUT)

    def _kill(self, service: Service, fault: Fault) -> None:
        self._desktops()
        self.await_work(service)
        service.kill()
        time.sleep(fault.seconds)
        service.await_start()

    def _freeze(self, service: Service, fault: Fault) -> None:
        self.await_work(service)
        service.freeze()
        time.sleep(fault.seconds)
        service.process.resume()

    def _cut_off(self, service: Service, fault: Fault) -> None:
        to_redis, to_store = service.links["Redis"], service.links["store"]
        self.await_work(service)
        with (
            self._turns[to_redis],
            self._turns[to_store],
            to_redis.failing("silent") as hit,
            to_store.failing("silent"),
        ):
            self._last(fault, hit)

    def _fail_link(self, link: Link, to: str, way: str, fault: Fault) -> None:
        if way != "half-open":
            with link.failing(way) as hit:
                self._last(fault, hit)
        elif to == "store":  # Each connection holds up an episode or a user for a minute.
            self._await(link.forget_next().is_set)
        else:
            self._await(lambda: link.forget_all().wait(1))

    def _restart_redis(self, fault: Fault, *, wiped: bool) -> None:
        """Unless it is wiped it loses its last half second, as in a power cut."""
        primary = self._parts.redis.primary
        primary.snapshot.unlink(missing_ok=True)
        if not wiped:
            primary.save()
            time.sleep(0.5)
        with _watching(self._links_to("Redis"), REFUSED) as hit:
            primary.kill()
            try:
                self._last(fault, hit)
            finally:
                primary.start()

    def _fail_over(self, fault: Fault, *, lingers: bool) -> None:
        """The replica misses the last half second of writes, and is promoted.

        An old primary that lingers takes its clients' writes for the fault's length. From then on
        it is a replica, and refuses them. One that vanishes leaves its connections half-open.
        """
        redis = self._parts.redis
        with redis.failing_over():
            time.sleep(0.5)
            self._await(lambda: redis.primary.offset() > redis.standby.offset())
            if not lingers:
                for link in self._links_to("Redis"):
                    link.forget_all()
                redis.primary.kill()
                time.sleep(fault.seconds)
        if lingers:
            time.sleep(fault.seconds)
            redis.standby.follow(redis.port())
        else:
            redis.standby.start()

    def _stop_minio(self, fault: Fault) -> None:
        with _watching(self._links_to("store"), REFUSED) as hit:
            self._parts.minio.kill()
            try:
                self._last(fault, hit)
            finally:
                self._parts.minio.start()

    def _fill_minio(self, fault: Fault) -> None:
        refusals = _watching(self._links_to("store"), b"HTTP/1.1 507")
        with refusals as hit, self._parts.disk.full() as fill:
            self._await(lambda: fill() or hit.is_set())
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
        self._await(lambda: kill() or time.sleep(0.3), "no desktop ran")
        self.wants_desktop.clear()

    def _misbehave(self, fault: Fault) -> None:
        with self._solver.misbehaving(fault.kind) as hit:
            self._last(fault, hit)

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


@contextmanager
def _watching(links: Iterable[Link], text: bytes) -> Iterator[threading.Event]:
    seen = threading.Event()
    with ExitStack() as stack:
        for link in links:
            stack.enter_context(link.watching(text, seen))
        yield seen
