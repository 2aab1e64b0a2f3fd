"""The keys that apt checks Debian's packages against, on a host that may be older than they are."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.images.recipe import SUITE

PACKAGE = "debian-archive-keyring"
HOSTS = Path(f"/usr/share/keyrings/{PACKAGE}.gpg")
_UBUNTUS = Path("/usr/share/keyrings/ubuntu-archive-keyring.gpg")
_LATER_UBUNTU = "noble"
"""24.04, whose package has our release's keys, and which is supported for longer than 22.04."""
_SECONDS = 900
_FIX = f"install a {PACKAGE} of 2023 or later, such as Debian 12's"


@contextmanager
def debian_keyring() -> Iterator[Path]:
    """A file with the keys of our release, which every user can read. The host is not changed."""
    if HOSTS.exists() and signs_our_release(HOSTS.read_bytes()):
        yield HOSTS
        return
    # A subordinate user runs apt, and may be unable to enter the caller's TMPDIR.
    with tempfile.TemporaryDirectory(prefix="deskfarm-keys-", dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        yield from_ubuntu(_ubuntu_mirror(), _UBUNTUS, folder)


def signs_our_release(keyring: bytes) -> bool:
    """A key's name is plain text in a keyring. This only chooses a file: apt does the checking."""
    name = rf"Debian Archive Automatic Signing Key \(\d+/{SUITE}\)"
    return re.search(name.encode(), keyring) is not None


def from_ubuntu(mirror: str, trusted: Path, folder: Path) -> Path:
    """Unpack a later Ubuntu's keyring package, which apt accepts only as `trusted` has signed it.

    apt keeps the host's proxy and certificates, but has lists of its own, and so needs no root.
    """
    (folder / "lists/partial").mkdir(parents=True)
    source = folder / "sources.list"
    source.write_text(f"deb [signed-by={trusted}] {mirror} {_LATER_UBUNTU} universe\n")
    # The host's hooks would refresh its own caches from these lists.
    (folder / "apt.conf").write_text("#clear APT::Update;\n")
    options = {
        "Dir::Etc::SourceList": source,
        "Dir::Etc::SourceParts": "-",
        "Dir::Etc::Preferences": "-",
        "Dir::Etc::PreferencesParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::Status": "/dev/null",
        "Dir::Cache": folder,
        "APT::Default-Release": "",
        "APT::Update::Error-Mode": "any",
        "APT::Get::AllowUnauthenticated": "false",
        "Acquire::AllowInsecureRepositories": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    apt = ["apt-get", "-qq", "-c", "apt.conf", *(f"-o{k}={v}" for k, v in options.items())]
    _run([*apt, "update"], folder)
    _run([*apt, "download", PACKAGE], folder)
    _run(["dpkg-deb", "--extract", *map(str, folder.glob("*.deb")), "package"], folder)
    return folder / "package" / HOSTS.relative_to("/")


def _ubuntu_mirror() -> str:
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Ubuntu"]
    listed = subprocess.run(targets, capture_output=True, text=True, timeout=60).stdout
    # A pocket, such as jammy-security, may come from a server that has no whole release.
    mirrors = [uri for uri, suite in map(str.split, listed.splitlines()) if "-" not in suite]
    if not mirrors:
        raise BadInput(
            f"{HOSTS} lacks the keys of Debian {SUITE}, and apt lists no Ubuntu mirror to take "
            f"them from: run `sudo apt-get update`, or {_FIX}"
        )
    return mirrors[0]


def _run(command: list[str], folder: Path) -> None:
    try:
        subprocess.run(
            command, cwd=folder, capture_output=True, check=True, umask=0o022, timeout=_SECONDS
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = (error.stderr or b"").decode(errors="replace")[-1000:]
        raise BadInput(
            f"{HOSTS} lacks the keys of Debian {SUITE}, and they could not be taken from Ubuntu "
            f"{_LATER_UBUNTU}: {_FIX}\n{said}"
        ) from error
