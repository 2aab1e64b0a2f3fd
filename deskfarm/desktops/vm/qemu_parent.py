"""QEMU's parent, run as a script in QEMU's network namespace: `qemu_parent.py PROGRAM ARGUMENT...`.

Its stdin is a socket. For each message there it sends back a new TCP socket, which stays in this
namespace wherever it is used: so a VM's forwarded ports are on no loopback but their own. When that
socket closes, however its owner ended, it kills QEMU.
"""

import os
import select
import signal
import socket
import sys


def main(command: list[str]) -> int:
    no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=no_input)
    # The rest were only passing through. Their other ends must close when QEMU's do.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    owner, ended = socket.socket(fileno=0), os.pidfd_open(child)
    try:
        while ended not in select.select([0, ended], [], [])[0] and owner.recv(1):
            with socket.socket() as fresh:
                socket.send_fds(owner, [b"."], [fresh.fileno()])
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
