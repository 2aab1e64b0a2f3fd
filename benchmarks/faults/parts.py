"""A farm on loopback. Every part is a process that can be killed, behind links that can be cut."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from pydantic import SecretStr

import deskfarm
from benchmarks.faults.balancer import balancing
from deskfarm.core.settings import Settings
from deskfarm.local import handshake
from deskfarm.store import open_store
from tests.support.desktops import eventually, is_alive
from tests.support.failover import RedisPair
from tests.support.farm import TOKENS
from tests.support.links import Link
from tests.support.minio import MinioServer

LEASE_SECONDS = 6

_ROOT = Path(__file__).parents[2]
_START_SECONDS = 300


class Service:
    """A scheduler or a worker. The kernel kills it when the thread that started it ends."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        settings: Settings,
        port: int,
        links: Mapping[str, Link],
    ) -> None:
        """It has started once it listens on `port`. Its `links` lead to "Redis" and "store"."""
        self.name, self.port, self.links = name, port, links
        self._should_run = False
        self._command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-m", *command]
        self._variables = handshake.to_environment(settings) | {"TMPDIR": str(settings.home)}
        self._log = settings.home.with_name(f"{name}.log")
        self.spawn()

    def spawn(self) -> None:
        with self._log.open("a") as log:
            environment = os.environ | self._variables
            self.process = psutil.Popen(self._command, env=environment, cwd=_ROOT, stderr=log)

    @property
    def has_crashed(self) -> bool:
        process = self.process  # It may be killed and replaced meanwhile.
        return process.poll() is not None and self._should_run and process is self.process

    def await_start(self) -> None:
        """One that finds the store away exits, and is started again, as Kubernetes would."""

        def listens() -> bool:
            if self.process.poll() is not None:
                self.spawn()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listens, _START_SECONDS)
        self._should_run = True

    def kill(self) -> None:
        if self.process.poll() is None:
            self._should_run = False
            self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.suspend()
        eventually(lambda: self.process.status() == psutil.STATUS_STOPPED)

    def stop(self) -> None:
        """Let it finish its episodes and end, even if it was frozen."""
        self._should_run = False
        self.process.resume()
        self.process.terminate()
        self.process.wait(_START_SECONDS)


class SmallDisk:
    """A tmpfs in a mount namespace of its own, so that filling it harms nothing else."""

    def __init__(self, stack: ExitStack, folder: Path, megabytes: int) -> None:
        folder.mkdir()
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(holder)
        if not holder.stdout.readline():
            raise SystemExit("MinIO's disk needs user namespaces: see `deskfarm doctor`")
        self.pid, self.path = holder.pid, Path(f"/proc/{holder.pid}/root{folder}")
        self._bytes = megabytes << 20

    @contextmanager
    def full(self) -> Iterator[Callable[[], None]]:
        """Gives a function that also takes whatever room has been freed since."""
        ballast = self.path / "ballast"

        def fill() -> None:
            for size in (1 << 22, 1 << 12):
                with ballast.open("ab", buffering=0) as file:
                    try:
                        while file.tell() <= self._bytes:
                            file.write(bytes(size))
                    except OSError:
                        continue

        try:
            fill()
            yield fill
        finally:
            ballast.unlink()


class Parts:
    """Redis, MinIO if its program is given, and schedulers behind one address."""

    def __init__(
        self,
        stack: ExitStack,
        folder: Path,
        minio: str | None = None,
        *,
        schedulers: int = 2,
        **settings: object,
    ) -> None:
        self._stack = stack
        (home := folder / "home").mkdir()
        self.redis = RedisPair(stack, folder)
        self.minio: MinioServer | None = None
        where = {"store": str(folder / "store")}
        if minio:
            self.disk = SmallDisk(stack, folder / "disk", megabytes=384)
            log = stack.enter_context((folder / "minio.log").open("w"))
            self.minio = MinioServer(minio, self.disk.path, log)
            stack.callback(self.minio.kill)
            where = self.minio.settings("faults")
        spares = {"warm_desktops": 1, "warm_seconds": 20}
        given = {"slots": 4, "lease_seconds": LEASE_SECONDS} | spares | where | settings
        given.setdefault("allowed_hosts", ["127.0.0.1"])  # Where the scripted model listens.
        self.settings = Settings(home=home, token=TOKENS["admin"], **given)
        self.store = open_store(self.settings)
        self.workers: list[Service] = []
        self.schedulers = [self._scheduler(number) for number in range(schedulers)]
        url = stack.enter_context(balancing([scheduler.port for scheduler in self.schedulers]))
        self.farm = stack.enter_context(deskfarm.connect(url, TOKENS["admin"]))

    @property
    def services(self) -> list[Service]:
        return [*self.schedulers, *self.workers]

    def add_worker(self, *, fenced: bool = True) -> Service:
        module = "benchmarks.stand_in" if fenced else "benchmarks.faults.unfenced"
        port, name = self._reserve(), f"worker-{len(self.workers)}"
        settings = self.settings.model_copy(update={"metrics_port": port})
        self.workers.append(worker := self._service(name, [module], settings, port))
        return worker

    def await_start(self) -> None:
        for service in self.services:
            service.await_start()

    def processes(self) -> Iterator[str]:
        """Those below this one that are no part of the farm."""
        own = {service.process.pid for service in self.services}
        own |= {self.redis.primary.pid, self.redis.standby.pid, self.minio.pid, self.disk.pid}
        for process in psutil.Process().children(recursive=True):
            if process.pid not in own and is_alive(process):
                yield f"the process {process}"

    def files(self) -> Iterator[str]:
        """Whatever is in its home, which is also its temporary folder."""
        return (f"the file {path}" for path in self.settings.home.iterdir())

    def _scheduler(self, number: int) -> Service:
        port = self._reserve()
        command = ["deskfarm.scheduler", f"--port={port}"]
        return self._service(f"scheduler-{number}", command, self.settings, port)

    def _service(self, name: str, command: Sequence[str], settings: Settings, port: int) -> Service:
        links = {"Redis": self._stack.enter_context(Link(self.redis.port))}
        routes = {"redis_url": SecretStr(f"redis://127.0.0.1:{links['Redis'].port}")}
        if self.minio:
            store = urlsplit(settings.store)
            links["store"] = self._stack.enter_context(Link(store.port))
            routes["store"] = store._replace(netloc=f"127.0.0.1:{links['store'].port}").geturl()
        service = Service(name, command, settings.model_copy(update=routes), port, links)
        self._stack.callback(service.kill)
        return service

    def _reserve(self) -> int:
        """A port that nothing else on the machine is given while its service is down."""
        holder = self._stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])
