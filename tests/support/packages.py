"""`python -m tests.support.packages` installs the host's programs that tests use."""

import shutil
from pathlib import Path

from deskfarm.runtime.packages import install_packages

PROGRAMS = {
    "chromium": "chromium",
    "git": "git",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "mcopy": "mtools",
    "npm": "npm",
    "qemu-img": "qemu-utils",
    "redis-server": "redis-server",
    "rsync": "rsync",
    "syslinux": "syslinux",
}
FILES = {"/usr/lib/syslinux/mbr/mbr.bin": "syslinux-common"}

if __name__ == "__main__":
    missing = [package for name, package in PROGRAMS.items() if not shutil.which(name)]
    missing += [package for path, package in FILES.items() if not Path(path).exists()]
    if missing:
        install_packages(missing, print)
