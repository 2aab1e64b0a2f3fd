"""Machines that the operator runs, in pools that `desktop=attach` borrows from."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from deskfarm.core.desktop import GUEST_PORT, Platform
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.names import Name, suggest
from deskfarm.core.spec import DesktopSpec

Port = Annotated[int, Field(ge=1, le=65535)]


class Machine(Model):
    """A machine's address. The short form is `HOST`, or its guest server's `HOST:PORT`."""

    host: str = Field(pattern=r"^[A-Za-z0-9:][A-Za-z0-9._:-]*$")
    """The name or address at which workers reach the machine."""
    ports: dict[Port, Port] = Field(default_factory=dict)
    """Behind port forwarding, maps a port in the machine, such as the guest server's 5000 or
    Chrome's 9222, to the port of `host` that leads to it.
    """

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        parts = urlsplit(f"//{given}")
        if parts.netloc != given or "@" in given:
            raise ValueError("give HOST or HOST:PORT")
        ports = {} if parts.port is None else {GUEST_PORT: parts.port}
        return {"host": parts.hostname, "ports": ports}

    def address(self, port: int = GUEST_PORT) -> tuple[str, int]:
        return self.host, self.ports.get(port, port)


class MachinePool(Model):
    """Machines that are alike once they are reset."""

    hosts: dict[Name, Machine] = Field(min_length=1)
    """The machines by name. Each is `HOST`, `HOST:PORT` if its guest server is not on port 5000, or
    an object with these fields.
    """
    reset: list[str] = Field(min_length=1)
    """The command that restores a machine, as a list of words that a worker runs with no shell.
    `{name}` and `{host}` stand for the machine's. It must exit 0, and only once the old state is
    gone. It gets no `DESKFARM_*` variables, and every user can read its last output if it fails.
    """
    reset_seconds: float = Field(300, gt=0, le=24 * 3600)
    """How long the command may take. The guest server then has as long again to answer."""
    platform: Platform = "linux"
    """The machines' operating system."""
    width: int = 1920
    """The width of the machines' screen, which a run's `desktop.width` must equal."""
    height: int = 1080
    """The height of the machines' screen, which a run's `desktop.height` must equal."""

    @field_validator("reset", mode="before")
    @classmethod
    def _refuse_string(cls, given: object) -> object:
        if isinstance(given, str):
            raise ValueError('give a list of words, such as ["./revert.sh", "{name}"]')
        return given

    def reset_command(self, name: str) -> list[str]:
        host = self.hosts[name].host
        return [word.replace("{name}", name).replace("{host}", host) for word in self.reset]


def _refuse_duplicates(pools: dict[Name, MachinePool]) -> dict[Name, MachinePool]:
    """Under two names, a machine could be reserved twice."""
    machines = [each for pool in pools.values() for each in pool.hosts.items()]
    names = Counter(name for name, _ in machines)
    addresses = Counter("{}:{}".format(*machine.address()) for _, machine in machines)
    if twice := [word for word, count in (names + addresses).items() if count > 1]:
        raise ValueError(f"{twice[0]} is listed twice")
    return pools


MachinePools = Annotated[dict[Name, MachinePool], AfterValidator(_refuse_duplicates)]


def pool_of(desktop: DesktopSpec, pools: MachinePools) -> MachinePool:
    """The pool that `desktop.image` names. Raises `BadInput` unless that pool fits the spec."""
    backend = f"desktop={desktop.backend}"
    if not pools:
        raise BadInput(
            f"{backend}: this farm has no machines: list them in DESKFARM_MACHINES, or in the "
            "chart's desktops.attach.pools"
        )
    if (pool := pools.get(desktop.image)) is None:
        raise BadInput(
            f"desktop.image={desktop.image}: for {backend} it names a pool of machines, and "
            f"this farm has {', '.join(sorted(pools))}{suggest(desktop.image, pools)}"
        )
    if (desktop.width, desktop.height) != (pool.width, pool.height):
        raise BadInput(
            f"desktop.image={desktop.image}: the screens of these machines are fixed: set "
            f"desktop.width={pool.width} desktop.height={pool.height}"
        )
    return pool


class MachineInfo(Model):
    name: Name
    pool: Name
    state: Literal["free", "leased", "out"]
    holder: str | None = None
    """The worker that has reserved the machine."""
    reason: str | None = None
    """Why the machine was taken out of service."""
    since: datetime | None = None
    """When the machine was taken out of service."""
