"""The containers of a desktop pod, which replace a sandbox's namespaces and need no privilege.

`seed` puts the agent's folders on a disk that the other two containers mount. The sandbox init runs
the X server and graders on a root of its own. `guest` is pid 1 of the agent's container.
"""

import argparse
import ctypes
import os
import runpy
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from .. import web
from ..idle import wait_until
from . import canary, gateway, memory
from .changes import SHARED
from .pod_graders import PodGraders
from .sandbox import ENVIRONMENT, start_x

DISK = "/run/disk"
SHARED_MEMORY = "dev/shm"
SCRATCH = "/run/grader"
"""Mounted only in the sandbox init's container."""
TOO_MANY_PROCESSES = 3
"""The exit code with which the guest ends the agent's container."""
INIT_MEMORY = 2 << 30
"""The cap on the X server and the graders together."""

_CHANNEL_ADDRESS = "\0deskfarm-channel"
_PR_SET_DUMPABLE = 4
_START_SECONDS = 900
_PROCESS_COUNTERS = ("/sys/fs/cgroup/pids.current", "/sys/fs/cgroup/pids/pids.current")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("container", choices=("seed", "init", "guest"))
    for option in ("--width", "--height", "--memory", "--processes"):
        parser.add_argument(option, type=int)
    options = parser.parse_args()
    variables = dict(os.environ)
    os.environ.clear()
    os.environ.update(ENVIRONMENT)
    if options.container == "seed":
        _seed()
    elif options.container == "init":
        pod_gateway = gateway.Gateway(variables, outsiders_only=True)
        _run_init(pod_gateway, options.width, options.height, options.memory)
    else:
        _become_guest(options.processes)


def _seed() -> None:
    for name in (*SHARED, SHARED_MEMORY):
        Path(DISK, name).mkdir(parents=True)
        if name in SHARED and Path("/", name).exists():
            shutil.copytree(f"/{name}", Path(DISK, name), symlinks=True, dirs_exist_ok=True)
    for name in ("tmp", "var/tmp", SHARED_MEMORY):
        Path(DISK, name).chmod(0o1777)
    Path(DISK, "run/user/1000").mkdir(0o700, exist_ok=True)


def _run_init(pod_gateway: gateway.Gateway, width: int, height: int, memory_cap: int) -> None:
    # A grader may run what the agent wrote, and must not find the keys in /proc.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    # No agent runs yet, so only the guest can connect. Afterwards the channel has no address.
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as rendezvous:
        x_server = start_x(width, height)
        rendezvous.bind(_CHANNEL_ADDRESS)
        rendezvous.listen()
        channel, _ = rendezvous.accept()
    watches = _watch_memory(channel, memory_cap)

    def ran_out_of_memory() -> bool:
        for watch in watches:
            watch.look()
        return any(watch.ran_out for watch in watches)

    def to_guest(connection: socket.socket) -> None:
        ran_out_of_memory()  # After a kill by the node's shortage, no request may succeed.
        with connection:
            socket.send_fds(channel, [b"."], [connection.fileno()])

    routes: web.Routes = {
        "/exits": lambda _: web.as_json({"X server": x_server.poll()}),
        "/out-of-memory": lambda _: web.as_json(ran_out_of_memory()),
        "/reach": canary.reach,
        "/sealed": PodGraders(to_guest, SCRATCH).run,
    }

    endpoints: gateway.Endpoints = {
        "/guest": to_guest,
        "/init": lambda c: web.serve_connection(c, routes),
    }
    pod_gateway.serve(gateway.listen(), endpoints)


def _watch_memory(channel: socket.socket, guests_cap: int) -> list[memory.MemoryWatch]:
    """Both containers are watched from here, where the agent can neither starve nor mislead it."""
    _, (killer, *guests_cgroup), _, _ = socket.recv_fds(channel, 1, 4)
    for descriptor in (killer, *guests_cgroup):
        os.set_inheritable(descriptor, False)

    def kill_in_guest() -> None:
        with suppress(OSError):
            os.write(killer, b".")
            os.read(killer, 1)

    containers: list[tuple[list[int], int, Callable[[], None]]] = [
        (guests_cgroup, guests_cap, kill_in_guest),
        (memory.open_cgroup(), INIT_MEMORY, memory.kill_largest),
    ]
    end_pod = partial(os._exit, memory.NODE_RAN_SHORT)
    watches = [
        memory.MemoryWatch(cgroup, cap, kill_one=kill_one, end_pod=end_pod)
        for cgroup, cap, kill_one in containers
        if cgroup
    ]
    for watch in watches:
        threading.Thread(target=watch.enforce, daemon=True).start()
    return watches


def _become_guest(processes: int) -> None:
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if not wait_until(
        lambda: channel.connect_ex(_CHANNEL_ADDRESS) == 0, timeout=_START_SECONDS, interval=0.02
    ):
        raise SystemExit("the sandbox init did not start")
    requests, theirs = socket.socketpair()
    with theirs:
        socket.send_fds(channel, [b"."], [theirs.fileno(), *memory.open_cgroup()])
    threading.Thread(target=_kill_on_request, args=(requests,), daemon=True).start()
    if counter := next(filter(Path.exists, map(Path, _PROCESS_COUNTERS)), None):
        threading.Thread(target=_watch_processes, args=(counter, processes), daemon=True).start()
    sys.argv[1:] = [f"--channel={channel.detach()}"]
    runpy.run_module("deskfarm_guest.server", run_name="__main__")


def _kill_on_request(requests: socket.socket) -> None:
    """Only a process of the agent's container can see the others."""
    while requests.recv(1):
        memory.kill_largest()
        requests.send(b".")


def _watch_processes(counter: Path, cap: int) -> None:
    """RLIMIT_NPROC cannot be the cap: it would count every desktop on the node together."""
    with counter.open("rb", buffering=0) as file:
        while int(os.pread(file.fileno(), 32, 0)) <= cap:
            time.sleep(0.2)
    os._exit(TOO_MANY_PROCESSES)


if __name__ == "__main__":
    main()
