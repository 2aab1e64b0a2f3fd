"""A private Redis: on a unix socket, and with nothing on disk, since the store is the truth."""

import shutil
from pathlib import Path

from deskfarm.core.errors import BadInput

PACKAGE = "redis-tools"
"""This package has the server's program, without the service that `redis-server` would start."""


def find() -> str | None:
    names = ("redis-server", "valkey-server", "redis-check-rdb")
    return next(filter(None, map(shutil.which, names)), None)


def require() -> str:
    program = find()
    if program is None:
        raise BadInput("Redis is not installed: run `deskfarm setup`")
    return program


def url(folder: Path) -> str:
    return f"unix://{folder}/redis.sock"


def command(folder: Path) -> list[str]:
    # The program decides what to be from the name that it is started under.
    server = folder / "redis-server"
    if not server.is_symlink():
        server.symlink_to(require())
    options = {
        "port": "0",
        "unixsocket": f"{folder}/redis.sock",
        "unixsocketperm": "600",
        "dir": str(folder),
        "save": "",
        "maxmemory-policy": "noeviction",
        "loglevel": "warning",
    }
    return [str(server), *(word for key, value in options.items() for word in (f"--{key}", value))]
