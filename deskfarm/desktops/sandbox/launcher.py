"""The host's processes behind one sandbox.

They hang on the keeper's door. When this process closes it, or dies in any way, the keeper exits
and takes the rest with it. A sandbox has no file, port or mount on the host to leave behind.
"""

import os
import select
import shlex
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import firewall, layer, memory
from deskfarm.desktops.channel import Channel
from deskfarm.images import Image, userns
from deskfarm.runtime.egress import PUBLIC, Egress

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
START_SECONDS = 120
_STOP_SECONDS = 10
_SCRIPT = Path(__file__).with_name("launch.sh")


class Launcher:
    def __init__(self, spec: DesktopSpec, image: Image, egress: Egress = PUBLIC) -> None:
        self.keeper, self.guest = Channel(), Channel()
        self.cap, self._cap_door = memory.new_cap(), Channel()
        self.network: subprocess.Popen[bytes] | None = None
        with ExitStack() as stack:
            stack.callback(self.keeper.close)
            stack.callback(self.guest.close)
            stack.callback(self._cap_door.close)
            stack.enter_context(image.in_use())
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._process = self._spawn(spec, image, egress)
            self.pid = self._process.pid
            """Bubblewrap's, once the launch script has said it."""
            stack.callback(self._stop)
            assert self._process.stdout
            with self._process.stdout as announcement:
                self.pid = int(self._await(announcement, "the sandbox"))
            if spec.network:
                self._connect_network(stack)
            self._stack = stack.pop_all()

    def log(self) -> str:
        """The last that the launcher, the keeper, the X server and the guest printed."""
        size = os.fstat(self._log.fileno()).st_size
        ending = os.pread(self._log.fileno(), 1000, max(size - 1000, 0))
        return ending.decode(errors="replace").strip()

    def close(self) -> None:
        self._stack.close()

    def _spawn(self, spec: DesktopSpec, image: Image, egress: Egress) -> subprocess.Popen[bytes]:
        doors = self.keeper.theirs.fileno(), self.guest.theirs.fileno()
        command = [*userns.unprivileged(), "unshare", "--map-root-user", "--mount", "--net"]
        command += ["bash", "-c", _SCRIPT.read_text(), "deskfarm-desktop", str(spec.disk_mb)]
        command += [firewall.for_host(egress) if spec.network else ""]
        command += [f"--door={doors[0]}", f"--guest-door={doors[1]}"]
        command += [f"--width={spec.width}", f"--height={spec.height}"]
        command += [f"--processes={spec.processes}"]
        held = [self._cap_door.theirs.fileno()] if self.cap else []
        if self.cap:
            script = _capped(self.cap, spec.memory_mb, doors, *held)
            command = ["bash", "-c", script, "deskfarm", *command]
        with (
            self._cap_door.theirs,
            self.keeper.theirs,
            self.guest.theirs,
            os.fdopen(os.memfd_create("layer"), "w+b") as tar,
        ):
            tar.write(layer.archive(image, network=spec.network))
            tar.seek(0)
            return subprocess.Popen(
                command,
                stdin=tar,
                stdout=subprocess.PIPE,
                stderr=self._log,
                cwd=image.folder,
                env={"PATH": PATH},
                pass_fds=[*doors, *held],
                umask=0o022,
                start_new_session=True,
            )

    def _connect_network(self, stack: ExitStack) -> None:
        """slirp4netns leaves when its stdin closes."""
        command = ["slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback"]
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb") as ready:
            with os.fdopen(writer, "wb"):
                self.network = subprocess.Popen(
                    [*command, "--exit-fd=0", f"--ready-fd={writer}", str(self.pid), "tap0"],
                    stdin=subprocess.PIPE,
                    stdout=self._log,
                    stderr=self._log,
                    env={"PATH": PATH},
                    pass_fds=[writer],
                    start_new_session=True,
                )
            stack.enter_context(self.network)
            stack.callback(self.network.kill)
            self._await(ready, "slirp4netns")

    def _await(self, stream: IO[bytes], who: str) -> bytes:
        poll = select.poll()
        poll.register(stream, select.POLLIN)
        if not poll.poll(START_SECONDS * 1000) or not (word := os.read(stream.fileno(), 64)):
            raise OSError(f"{who} failed: {self.log()}")
        return word

    def _stop(self) -> None:
        self.keeper.close()
        self._cap_door.close()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            # The keeper is stuck. It dies with bubblewrap, and the shell above goes on to tidy up.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(self.pid, signal.SIGKILL)
                self._process.wait(_STOP_SECONDS)


def _capped(cap: memory.MemoryCap, megabytes: int, doors: tuple[int, int], held: int) -> str:
    """A script that runs its arguments in the cgroup, and removes it once `held` is closed.

    The cgroup must outlast the desktop, because only its counters say that the cap killed it.
    """
    (limit, size), (swap, swap_size) = cap.settings(megabytes).items()
    return f"""
        group={shlex.quote(str(cap.folder))}
        mkdir "$group" || exit
        trap 'for _ in {{1..600}}; do rmdir "$group" 2> /dev/null && break; sleep 0.05; done' EXIT
        echo {size} > "$group/{limit}" || exit
        [ ! -e "$group/{swap}" ] || echo {swap_size} > "$group/{swap}"
        (echo 0 > "$group/cgroup.procs" && exec "$@") <&0 {held}>&- &
        exec {doors[0]}>&- {doors[1]}>&- >&-
        wait
        read -r _ <&{held}
    """
