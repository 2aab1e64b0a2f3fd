"""Assets: the parts of a benchmark that an operator has imported, each a folder kept by digest."""

from datetime import datetime
from typing import Literal

from deskfarm.core.model import Digest, Model, Record
from deskfarm.core.names import Name

Part = Literal["checkout", "tasks", "downloads", "disk"]

DISK_FILE = "disk.qcow2"
"""The one file of a `disk`."""


def asset_name(benchmark: str, part: Part) -> str:
    return f"{benchmark}-{part}"


def is_disk(name: str) -> bool:
    return name.endswith(asset_name("", "disk"))


def how_to_import(name: str) -> str:
    benchmark, _, part = name.rpartition("-")
    return f"`deskfarm import {benchmark} --{part} PATH`"


class Content(Model):
    """The folder that a client wants an asset's name to stand for."""

    digest: Digest


class Asset(Record):
    """One imported part of a benchmark, named `BENCHMARK-PART`."""

    name: Name
    digest: Digest
    """The digest of the files' names, bytes and executable bits, so it matches between farms but
    differs from `sha256sum`.
    """
    size: int
    """The total size of the files, in bytes."""
    created: datetime


class AssetPin(Record):
    """What an asset was when a run first used it, if its submission did not fix that."""

    digest: Digest | None
