"""Carries the message on stdin to the steward, starting one if need be, and prints its reply.

Every action pays for this script's start, so it imports little.
"""

import os
import socket
import sys

_FOLDER = __file__.rsplit("/", 3)[0]
_DOOR = f"{_FOLDER}/door"
_REPLY = f"{_FOLDER}/reply"


def main(most_printed: int) -> None:
    with socket.socket(socket.AF_UNIX) as steward:
        if steward.connect_ex(_DOOR):
            _start_steward()
            steward.connect(_DOOR)
        steward.sendall(sys.stdin.buffer.read())
        steward.shutdown(socket.SHUT_WR)
        reply = steward.makefile("rb").read()
    if len(reply) > most_printed:
        with open(_REPLY, "wb") as file:
            file.write(reply)
        reply = _REPLY.encode()
    sys.stdout.buffer.write(reply)


def _start_steward() -> None:
    """It is handed a door that already listens, so nobody has to wait for it to open one."""
    import subprocess

    if os.path.lexists(_DOOR):
        os.unlink(_DOOR)
    with socket.create_server(_DOOR, family=socket.AF_UNIX) as door:
        subprocess.Popen(
            [sys.executable, "-m", "deskfarm_runtime.kernel.manager"],
            stdin=door.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=_FOLDER,
            start_new_session=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
