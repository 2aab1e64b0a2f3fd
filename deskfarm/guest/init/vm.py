"""A VM's pid 1. It runs on the read-only image, where the agent cannot see it.

It starts the X server as the user, the graders' server, and the guest in the agent's root, and
hands them the connections that the worker makes to `PORT`. That port's network card is in a
namespace of its own. A connection must begin with the machine's key and the letter of a channel.
"""

import argparse
import ctypes
import fcntl
import hmac
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from .. import web

PORT = 5000
FIRST_KEY = bytes(32)
"""A snapshot's key. Each VM gets its own before any task or agent runs in it."""
GUEST, GRADERS, MACHINE = b"g", b"k", b"m"

_PYTHON = ["/usr/bin/python3", "-I", "-m", f"{__package__}.vm"]
_CLONE_NEWNET = 0x40000000
_PR_CAP_AMBIENT, _CLEAR_ALL = 47, 4
_RNDRESEEDCRNG = 0x5207


class Machine:
    def __init__(self) -> None:
        self._key = FIRST_KEY
        self._channels: dict[bytes, socket.socket] = {}

    def channel(self, letter: bytes) -> int:
        self._channels[letter], theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        return theirs.detach()

    def route(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, KeyError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            greeting = connection.recv(len(FIRST_KEY) + 1, socket.MSG_WAITALL)
            if hmac.compare_digest(greeting[:-1], self._key):
                socket.send_fds(self._channels[greeting[-1:]], [b"."], [connection.fileno()])

    def wake(self, request: web.Request) -> web.Reply:
        """Give this copy of a snapshot the current time, its own random seed and its own key."""
        time.clock_settime(time.CLOCK_REALTIME, request.json["time"])
        with Path("/dev/urandom").open("wb", buffering=0) as pool:
            pool.write(bytes.fromhex(request.json["seed"]))
            fcntl.ioctl(pool, _RNDRESEEDCRNG)
        self._key = bytes.fromhex(request.json["key"])
        return web.as_text("ok")


def _init(options: argparse.Namespace) -> None:
    from .. import processes
    from . import sandbox

    os.environ.update(sandbox.ENVIRONMENT)
    machine = Machine()
    listener = _listen()
    size = [f"--width={options.width}", f"--height={options.height}"]
    _spawn([*_PYTHON, "graders", *size], machine.channel(GRADERS), wait_for_ready=True)
    enter = ["unshare", "--mount", "--pid", "--fork", "/run/enter"]
    _spawn([*enter, *_PYTHON, "guest", f"--processes={options.processes}"], machine.channel(GUEST))

    signal.signal(signal.SIGCHLD, processes.reap_orphans)
    routes = {"/wake": machine.wake, "/health": lambda _: web.as_text("ok")}
    threading.Thread(target=web.serve, args=(machine.channel(MACHINE), routes), daemon=True).start()
    while True:
        connection = listener.accept()[0]
        threading.Thread(target=machine.route, args=(connection,), daemon=True).start()


def _listen() -> socket.socket:
    """Set up both networks. QEMU gives the same addresses on each."""
    outside = ["link set lo up", "netns add control", "link set eth0 netns control"]
    if "eth1" in dict(socket.if_nameindex()).values():
        outside += ["address add 10.0.2.15/24 dev eth1", "link set eth1 up"]
        outside += ["route add default via 10.0.2.2"]
    _ip(*outside)
    with Path("/proc/self/ns/net").open() as home, Path("/run/netns/control").open() as control:
        _join(control.fileno())
        _ip("address add 10.0.2.15/24 dev eth0", "link set eth0 up")
        # Every copy of a snapshot would remember its connections, and refuse their ports.
        Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
        listener = socket.create_server(("10.0.2.15", PORT))
        _join(home.fileno())
    return listener


def _ip(*commands: str) -> None:
    subprocess.run(
        ["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True, timeout=60
    )


def _join(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot join a network namespace")


def _spawn(argv: list[str], channel: int, *, wait_for_ready: bool = False) -> None:
    child = subprocess.Popen(
        [*argv, f"--channel={channel}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if wait_for_ready else None,
        pass_fds=[channel],
        start_new_session=True,
    )
    os.close(channel)
    if child.stdout and not child.stdout.readline():
        raise SystemExit(f"{argv[-3]} did not start")


def _serve_graders(options: argparse.Namespace) -> None:
    from . import graders, sandbox

    user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    sandbox.start_x(options.width, options.height, user)
    print("ready", flush=True)
    web.serve(options.channel, {"/sealed": graders.Graders(_find_guest()).run})


def _find_guest() -> int:
    """Pid 1 of the only other pid namespace, in which no agent runs yet."""
    from .. import processes

    while True:
        for pid in processes.pids():
            with suppress(OSError):
                if f"NSpid:\t{pid}\t1\n" in Path(f"/proc/{pid}/status").read_text():
                    return pid
        time.sleep(0.05)


def _guest(options: argparse.Namespace) -> None:
    # The guest may kill what an action began through sudo. Its children do not inherit that.
    ctypes.CDLL(None).prctl(_PR_CAP_AMBIENT, _CLEAR_ALL, 0, 0, 0)
    sys.argv[1:] = [f"--channel={options.channel}", f"--processes={options.processes}"]
    runpy.run_module("deskfarm_guest.server", run_name="__main__")


def main() -> None:
    roles = {"init": _init, "graders": _serve_graders, "guest": _guest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=roles)
    for option in ("--channel", "--width", "--height", "--processes"):
        parser.add_argument(option, type=int)
    options = parser.parse_args()
    roles[options.role](options)


if __name__ == "__main__":
    main()
