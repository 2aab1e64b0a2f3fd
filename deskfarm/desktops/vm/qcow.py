"""Disk files, through qemu-img. Every function raises `OSError`."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from deskfarm.core.limits import MIB
from deskfarm.desktops.host import PATH

_BOOT_CODE_BYTES = 440


@dataclass(frozen=True)
class DiskFile:
    path: Path
    format: str
    size: int
    """As the guest sees it."""


def chain(path: Path) -> list[DiskFile]:
    """A qcow2 file and those that it rests on, from the bottom up."""
    listed = _run("qemu-img", "info", "-U", "-f", "qcow2", "--backing-chain", "--output=json", path)
    return [
        DiskFile(Path(layer["filename"]), layer["format"], layer["virtual-size"])
        for layer in reversed(json.loads(listed))
    ]


def has_boot_code(path: Path) -> bool:
    """Whether a BIOS could start it. A disk that was made for UEFI alone begins with zeros."""
    with tempfile.NamedTemporaryFile() as start:
        _run("qemu-img", "dd", "-U", "-f", "qcow2", "count=1", f"if={path}", f"of={start.name}")
        return any(start.read(_BOOT_CODE_BYTES))


def make_empty(file: IO[bytes], size: int) -> None:
    """An overlay, for any disk of that size."""
    _run("qemu-img", "create", "-f", "qcow2", _name(file), str(size), files=[file])


def make_ext4(file: IO[bytes], megabytes: int) -> None:
    with tempfile.TemporaryFile() as raw:
        raw.truncate(megabytes * MIB)
        features = "^has_journal,^metadata_csum,uninit_bg"
        _run("mke2fs", "-qF", "-t", "ext4", "-m", "0", "-O", features, _name(raw), files=[raw])
        convert = ["qemu-img", "convert", "-f", "raw", "-O", "qcow2"]
        _run(*convert, _name(raw), _name(file), files=[raw, file])


def _name(file: IO[bytes]) -> str:
    return f"/proc/self/fd/{file.fileno()}"


def _run(*command: str | Path, files: Sequence[IO[bytes]] = ()) -> str:
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env={"PATH": PATH},
            pass_fds=[file.fileno() for file in files],
            timeout=600,
        )
    except subprocess.TimeoutExpired as error:
        raise OSError(f"{command[0]} did not finish") from error
    if done.returncode != 0:
        raise OSError(done.stderr.strip())
    return done.stdout
