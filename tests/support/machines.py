"""Machines for `desktop=attach`: OSWorld's guest API in a sandbox, behind a port on loopback."""

import socket
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from deskfarm import desktops
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.spec import DesktopSpec
from deskfarm.guest.server.tunnel import splice
from deskfarm.runtime.cancellation import CancelToken
from tests.support.desktops import running

GUEST_SERVER = Path(__file__).parent / "plain_guest" / "server.py"
SERVER_PORT = 5001
SMALL = {"width": 640, "height": 480}


def serve_osworld_guest(sandbox, script=GUEST_SERVER):
    for path in {GUEST_SERVER, script}:
        sandbox.upload(f"/opt/{path.name}", path.read_bytes())
    # Without that file, pyautogui is as it comes.
    start = f"""
        rm /usr/local/lib/python3.11/dist-packages/deskfarm.pth
        cd /opt; while :; do python3 -W ignore {script.name} {SERVER_PORT}; done > /dev/null 2>&1 &
    """
    sandbox.execute(start, shell=True)


@contextmanager
def forwarding(sandbox, port=SERVER_PORT):
    """Gives a port of this host that leads to the sandbox's."""

    def join(caller):
        with caller, suppress(OSError, DeskfarmError):
            splice(caller, sandbox.connect(port))

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=join, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


@contextmanager
def machine(platform="linux", **size):
    """A sandbox that plays one. Its `address` is for a pool's `hosts`."""
    with running(**size) as sandbox, forwarding(sandbox) as port:
        if platform == "windows":
            serve_osworld_guest(sandbox, Path(__file__).with_name("windows_guest.py"))
        else:
            serve_osworld_guest(sandbox)
        sandbox.address = f"127.0.0.1:{port}"
        yield sandbox


def attached(settings, cancel_token=None):
    """A desktop from the pool `lab`."""
    pool = settings.machines["lab"]
    spec = DesktopSpec(backend="attach", image="lab", width=pool.width, height=pool.height)
    return closing(desktops.start(spec, settings, cancel_token or CancelToken()))
