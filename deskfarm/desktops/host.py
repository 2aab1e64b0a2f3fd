"""What sandboxes and VMs share on the host: a clean PATH, a log's end, and a network uplink."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
RESOLV_CONF = b"nameserver 10.0.2.3\n"
"""slirp4netns passes queries for that address on to the host's resolver."""
_UPLINK_SECONDS = 120


@contextmanager
def uplink(pid: int, log: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Give the network namespace of the process `pid` a way out. Raises `OSError`.

    slirp4netns exits when its stdin closes, so it ends with this process however that ends.
    """
    command = ["slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback"]
    ready, theirs = socket.socketpair()
    with ready, theirs:
        process = subprocess.Popen(
            [*command, "--exit-fd=0", f"--ready-fd={theirs.fileno()}", str(pid), "tap0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log,
            env={"PATH": PATH},
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        with process:
            try:
                theirs.close()
                ready.settimeout(_UPLINK_SECONDS)
                if not ready.recv(1):
                    raise OSError(f"slirp4netns failed: {tail(log, 1000)}")
                ready.close()
                yield process
            finally:
                process.kill()


def tail(log: IO[bytes], size: int) -> str:
    """The last `size` bytes of a file. The position that its writers share does not move."""
    end = os.fstat(log.fileno()).st_size
    return os.pread(log.fileno(), size, max(end - size, 0)).decode(errors="replace").strip()
