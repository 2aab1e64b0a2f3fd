"""The sandbox init: the outer pid 1, which runs on the read-only image out of the agent's sight.

It runs the X server, and the guest in an inner sandbox on the writable copy of the image. It
outlives both, to report how they ended and to run graders. When its channel closes it exits, and
the kernel ends every process below it.
"""

import argparse
import json
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .. import web
from .graders import AGENT_ROOT, Graders

_LIMITED = -signal.SIGXCPU
ENVIRONMENT = {
    "HOME": "/home/user",
    "USER": "user",
    "LOGNAME": "user",
    "SHELL": "/bin/bash",
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "en_US.UTF-8",
    "DISPLAY": ":0",
    "XAUTHORITY": "/etc/X11/Xauthority",
    "XDG_RUNTIME_DIR": "/run/user/1000",
    "XDG_SESSION_TYPE": "x11",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/1000/bus",
    "ACCESSIBILITY_ENABLED": "1",
    "GNOME_ACCESSIBILITY": "1",  # Thunderbird reads only this one.
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--channel", "--guest-channel", "--width", "--height", "--processes"):
        parser.add_argument(option, type=int, required=True)
    options = parser.parse_args()
    os.environ.clear()
    os.environ.update(ENVIRONMENT)

    x_server = start_x(options.width, options.height)
    guest = _start_guest(options.guest_channel, options.processes)
    os.close(options.guest_channel)
    limits = _limits(guest)

    def exits(request: web.Request) -> web.Reply:
        # Anything inside may lower its limits. At the one on CPU time the kernel kills it.
        was_limited = _limits(guest) != limits
        ending = _LIMITED if was_limited and _ending(guest) else _ending(guest)
        return web.as_json({"X server": x_server.poll(), "guest": ending})

    web.serve(options.channel, {"/exits": exits, "/sealed": Graders(guest).run})
    os._exit(0)


def start_x(width: int, height: int, wrapper: Sequence[str] = ()) -> subprocess.Popen[bytes]:
    reader, writer = os.pipe()
    argv = ["Xvfb", ":0", "-screen", "0", f"{width}x{height}x24", "-dpi", "96", "-noreset"]
    # Clients use the abstract socket, which no `rm` can remove. GLX would cost 60 MB.
    argv += ["-nolisten", "tcp", "-nolisten", "unix", "-extension", "GLX"]
    # SECURITY would refuse to show a pointer whose shape came from a program that has ended.
    argv += ["-extension", "SECURITY"]
    # The screen never blanks, and a key that a crowded host is slow to release does not repeat.
    argv += ["-s", "0", "-r", "-displayfd", str(writer)]
    # A client can end it with a key, and it then exits with 0. So no signal may have that effect.
    argv = [*wrapper, "env", "--block-signal=INT,TERM", *argv]
    server = subprocess.Popen(argv, pass_fds=[writer])
    os.close(writer)
    with os.fdopen(reader) as announcement:
        if not announcement.readline():
            raise SystemExit("the X server did not start")
    return server


def _start_guest(channel: int, processes: int) -> int:
    """Start the guest as a direct child, so that its exit status can be read later."""
    reader, writer = os.pipe()
    argv = ["bwrap", "--unshare-user", "--unshare-pid", "--as-pid-1", "--new-session"]
    argv += ["--bind", str(AGENT_ROOT), "/", "--proc", "/proc", "--dev", "/dev"]
    argv += ["--bind", f"{AGENT_ROOT}/dev/shm", "/dev/shm", "--remount-ro", "/dev", "--chdir", "/"]
    argv += ["--info-fd", str(writer), "python3", "-I", "-m", "deskfarm_guest.server"]
    argv += [f"--channel={channel}", f"--processes={processes}"]
    with subprocess.Popen(argv, pass_fds=[channel, writer]) as bubblewrap:
        os.close(writer)
        with os.fdopen(reader) as info:
            guest = int(json.load(info)["child-pid"])
        while Path(f"/proc/{guest}/comm").read_text() == "bwrap\n" and bubblewrap.poll() is None:
            time.sleep(0.005)
        bubblewrap.kill()
    return guest


def _ending(child: int) -> int | None:
    """The child's exit status, or minus the signal that stopped it. The child is never reaped."""
    info = os.waitid(os.P_PID, child, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
    if info is None:
        return None
    return info.si_status if info.si_code == os.CLD_EXITED else -info.si_status


def _limits(pid: int) -> str:
    return Path(f"/proc/{pid}/limits").read_text()


if __name__ == "__main__":
    main()
