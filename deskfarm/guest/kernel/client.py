"""Sends the message on stdin to the kernel manager, started if need be, and prints the reply.

Every action pays for this script's start-up, so it imports little.
"""

import os
import socket
import sys

_FOLDER = __file__.rsplit("/", 3)[0]
_SOCKET = f"{_FOLDER}/socket"
_REPLY = f"{_FOLDER}/reply"


def main(max_printed: int) -> None:
    with socket.socket(socket.AF_UNIX) as manager:
        if manager.connect_ex(_SOCKET):
            _start_manager()
            manager.connect(_SOCKET)
        manager.sendall(sys.stdin.buffer.read())
        manager.shutdown(socket.SHUT_WR)
        reply = manager.makefile("rb").read()
    if len(reply) > max_printed:
        with open(_REPLY, "wb") as file:
            file.write(reply)
        reply = _REPLY.encode()
    sys.stdout.buffer.write(reply)


def _start_manager() -> None:
    """Hand the manager a socket that already listens, so that nobody waits for it to start."""
    import subprocess

    if os.path.lexists(_SOCKET):
        os.unlink(_SOCKET)
    with socket.create_server(_SOCKET, family=socket.AF_UNIX) as listener:
        subprocess.Popen(
            [sys.executable, "-m", "deskfarm_runtime.kernel.manager"],
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=_FOLDER,
            start_new_session=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
