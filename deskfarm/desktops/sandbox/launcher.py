"""The host's processes behind one sandbox.

They all depend on the channel to the sandbox init. When this process closes that channel, or dies
in any way, the init exits and takes the rest with it. A sandbox has no file, port or mount on the
host to leave behind.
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
from deskfarm.desktops import firewall, host, layer, memory
from deskfarm.desktops.channel import Channel
from deskfarm.images import Image, userns
from deskfarm.runtime.egress import PUBLIC, Egress

START_SECONDS = 120
_STOP_SECONDS = 10
_SCRIPT = Path(__file__).with_name("launch.sh")


class Launcher:
    def __init__(self, spec: DesktopSpec, image: Image, egress: Egress = PUBLIC) -> None:
        self.init, self.guest = Channel(), Channel()
        self.cap, self._cap_channel = memory.new_cap(), Channel()
        self.network: subprocess.Popen[bytes] | None = None
        with ExitStack() as stack:
            stack.callback(self.init.close)
            stack.callback(self.guest.close)
            stack.callback(self._cap_channel.close)
            stack.enter_context(image.in_use())
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._process = self._spawn(spec, image, egress)
            self.pid = self._process.pid
            """Bubblewrap's process id, once the launch script has printed it."""
            stack.callback(self._stop)
            assert self._process.stdout
            with self._process.stdout as announcement:
                self.pid = self._read_pid(announcement)
            if spec.network:
                self.network = stack.enter_context(host.uplink(self.pid, self._log))
            self._stack = stack.pop_all()

    def log(self) -> str:
        """The end of what the launch script, the init, the X server and the guest printed."""
        return host.tail(self._log, 1000)

    def close(self) -> None:
        self._stack.close()
        if self.cap:
            self.cap.close()

    def _spawn(self, spec: DesktopSpec, image: Image, egress: Egress) -> subprocess.Popen[bytes]:
        channels = self.init.theirs.fileno(), self.guest.theirs.fileno()
        command = [*userns.unprivileged(), "unshare", "--map-root-user", "--mount", "--net"]
        command += ["bash", "-c", _SCRIPT.read_text(), "deskfarm-desktop", str(spec.disk_mb)]
        command += [firewall.for_host(egress) if spec.network else ""]
        command += [f"--channel={channels[0]}", f"--guest-channel={channels[1]}"]
        command += [f"--width={spec.width}", f"--height={spec.height}"]
        command += [f"--processes={spec.processes}"]
        held = [self._cap_channel.theirs.fileno()] if self.cap else []
        if self.cap:
            script = _capped(self.cap, spec.memory_mb, channels, *held)
            command = ["bash", "-c", script, "deskfarm", *command]
        with (
            self._cap_channel.theirs,
            self.init.theirs,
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
                env={"PATH": host.PATH},
                pass_fds=[*channels, *held],
                umask=0o022,
                start_new_session=True,
            )

    def _read_pid(self, stream: IO[bytes]) -> int:
        poll = select.poll()
        poll.register(stream, select.POLLIN)
        if not poll.poll(START_SECONDS * 1000) or not (line := os.read(stream.fileno(), 64)):
            raise OSError(f"the sandbox failed: {self.log()}")
        return int(line)

    def _stop(self) -> None:
        self.init.close()
        self._cap_channel.close()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            # The init is stuck. It dies with bubblewrap, and the outer shell removes the cgroup.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(self.pid, signal.SIGKILL)
                self._process.wait(_STOP_SECONDS)


def _capped(cap: memory.MemoryCap, megabytes: int, channels: tuple[int, int], held: int) -> str:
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
        exec {channels[0]}>&- {channels[1]}>&- >&-
        wait
        read -r _ <&{held}
    """
