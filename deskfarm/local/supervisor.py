"""The one-machine stack: Redis, the scheduler and a worker, for as long as a client holds it.

There is one for each `DESKFARM_HOME`. A client holds it by keeping a socket open, so it ends with
its last client however that client ends.
"""

import getpass
import os
import secrets
import selectors
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import SecretStr

from deskfarm.core import addresses
from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for
from deskfarm.core.settings import Settings
from deskfarm.local import handshake, redis_server
from deskfarm.local.child import Child
from deskfarm.runtime.polling import poll
from deskfarm.runtime.service import service
from deskfarm.scheduler.server import serving
from deskfarm.scheduler.services import Services
from deskfarm.store import open_store
from deskfarm.store.archive import ActiveRuns


def main() -> None:
    first = socket.socket(fileno=int(sys.argv[1]))
    first.set_inheritable(False)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with service() as settings, ExitStack() as stack:
        try:
            supervisor = Supervisor(settings, stack)
        except DeskfarmError as error:
            first.sendall(handshake.Greeting(error=str(error)).to_bytes() + b"\n")
            raise
        supervisor.serve(first)
    # The last client waits for its socket to close, which must not happen before the very end.
    os._exit(0)


class Supervisor:
    def __init__(self, requested: Settings, stack: ExitStack) -> None:
        stack.enter_context(FileLock(requested.home / "stack.owner"))  # An older one may be ending.
        folder = stack.enter_context(_private_folder(handshake.link(requested)))
        token = secrets.token_urlsafe(32)
        settings = _local_settings(requested, folder, token)
        self._greeting = handshake.Greeting(
            folder=folder, token=token, settings=handshake.fingerprint(requested)
        )
        self._redis = Child("Redis", redis_server.command(folder))
        self._redis.start()
        stack.callback(self._redis.stop)

        store = open_store(settings)
        # A run whose command was killed goes on only when it is submitted again.
        active = ActiveRuns(store, settings.farm)
        for run in active:
            active.discard(run)
        self._wait_for_redis(folder / "redis.sock")
        stack.enter_context(serving(Services(settings, store), _listen(folder / "api.sock")))

        environment = {**os.environ, **handshake.to_environment(settings)}
        self._worker = Child("worker", [sys.executable, "-Pm", "deskfarm.workers"], environment)
        stack.callback(self._worker.stop)
        self._listener = stack.enter_context(_listen(folder / "hold.sock"))
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def serve(self, first: socket.socket) -> None:
        self._admit(first)
        while True:
            for key, _ in self._selector.select(timeout=0.5):
                client = key.data
                if client is None:
                    self._admit(self._listener.accept()[0])
                elif _receive(client):
                    self._worker.start()
                else:
                    self._selector.unregister(client)
                    if len(self._selector.get_map()) == 1:
                        client.detach()
                        return
                    client.close()
            self._redis.restart_if_dead()
            self._worker.restart_if_dead()

    def _admit(self, client: socket.socket) -> None:
        self._selector.register(client, selectors.EVENT_READ, client)
        with suppress(OSError):
            client.sendall(self._greeting.to_bytes() + b"\n")

    def _wait_for_redis(self, path: Path) -> None:
        def is_listening() -> bool:
            self._redis.restart_if_dead()
            return path.exists()

        if not poll(is_listening, timeout=60, interval=0.01):
            raise Outage("Redis did not start")


def _local_settings(requested: Settings, folder: Path, token: str) -> Settings:
    place = digest_of(os.fsencode(f"{socket.gethostname()}:{requested.home.resolve()}"))
    return requested.model_copy(
        update={
            "farm": f"local-{place[:12]}",
            "admin": name_for(_user_name()),
            "token": SecretStr(token),
            "redis_password": None,
            "redis_url": SecretStr(redis_server.url(folder)),
            "credentials": [*requested.credentials, folder],
            # Its one user can reach this machine's networks anyway.
            "allowed_hosts": [*requested.allowed_hosts, addresses.ANY],
            "concurrency": requested.concurrency or 2 * len(os.sched_getaffinity(0)),
            "drain_seconds": 0,
        }
    )


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid-{os.getuid()}"


@contextmanager
def _private_folder(link: Path) -> Iterator[Path]:
    prefix = "deskfarm-stack-"
    if link.is_symlink() and link.readlink().name.startswith(prefix):  # Its stack was killed.
        shutil.rmtree(link.readlink(), ignore_errors=True)
    link.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir="/tmp") as folder:
        link.symlink_to(folder)
        try:
            yield Path(folder)
        finally:
            link.unlink(missing_ok=True)


def _listen(path: Path) -> socket.socket:
    return socket.create_server(str(path), family=socket.AF_UNIX, backlog=1024)


def _receive(client: socket.socket) -> bytes:
    try:
        return client.recv(64)
    except OSError:
        return b""


if __name__ == "__main__":
    main()
