"""Lets a command return while a copy of it goes on holding this machine's farm."""

import os
import sys
from collections.abc import Callable


def detach() -> Callable[[], None]:
    """Forks, and returns in the child, which keeps the terminal until it calls the result.

    The parent then exits with 0, or earlier with the child's own status. Call this before any
    thread has started.
    """
    released, release = os.pipe()
    sys.stdout.flush()
    if child := os.fork():
        os.close(release)
        while True:
            try:
                if os.read(released, 1):
                    os._exit(0)
                os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256)
            except KeyboardInterrupt:
                continue  # The child got the same Ctrl-C, and is winding up.

    def release_terminal() -> None:
        sys.stdout.flush()
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        os.write(release, b".")

    return release_terminal
