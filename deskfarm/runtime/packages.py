"""Installing the host's programs, for `deskfarm setup`."""

import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from deskfarm.core.errors import BadInput

Say = Callable[[str], None]
"""Tells the user what is being done, a line at a time."""

_APT = threading.Lock()


@dataclass(frozen=True)
class Finding:
    """One line of `deskfarm doctor`."""

    subject: str
    ok: bool
    detail: str
    """What was found, or else what is wrong and its fix."""
    required: bool = True


def install_packages(packages: Sequence[str], say: Say) -> None:
    """Install those of these Debian packages that the host lacks, as root or through sudo."""
    if not shutil.which("apt-get"):
        raise BadInput(f"this is not Debian or Ubuntu: install {' '.join(packages)} yourself")
    with _APT:
        if missing := [package for package in packages if not _is_installed(package)]:
            _install(missing, say)


def _install(missing: Sequence[str], say: Say) -> None:
    if os.geteuid() != 0 and not shutil.which("sudo"):
        raise BadInput(f"ask an administrator to run: apt-get install {' '.join(missing)}")
    say(f"Installing system packages: {' '.join(missing)}")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-oDPkg::Lock::Timeout=600"]
    # An unrelated broken source fails the update, and must not fail the install.
    subprocess.run([*apt, "update"], capture_output=True, timeout=900)
    install = [*apt, "install", "-y", "--no-install-recommends", *missing]
    done = subprocess.run(install, capture_output=True, text=True, timeout=1800)
    if done.returncode != 0:
        raise BadInput(f"apt-get could not install {' '.join(missing)}:\n{done.stderr[-2000:]}")


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, timeout=60).stdout == b"installed"
