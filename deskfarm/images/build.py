"""Turning a recipe into a root filesystem, as root or as an ordinary user.

One user owns the whole tree, because a sandbox maps only one. Nothing of the host's stays in it.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.images.keyring import debian_keyring
from deskfarm.images.recipe import PYTHON, SUITE, Recipe
from deskfarm.images.userns import sandbox_uid

_SECONDS = 3600
_PIP = (
    *(sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", "install"),
    *("--no-compile", "--no-user", "--use-pep517"),
)
_GLIBC_MINORS = range(17, 37)
"""From that of manylinux2014 up to our Debian release's."""
_RATTLER = "py-rattler==0.30.0"
"""It is large, and only one step of one build uses it, so deskfarm does not depend on it."""
_UNPACK_CONDA = Path(__file__).parent / "recipes/unpack_conda.py"
_USE_OUR_KEYRING = (
    r"""--setup-hook=sed -i 's| \[signed-by="/usr/share/keyrings/debian-archive-[^]]*]||' """
    '"$1/etc/apt/sources.list"'
)
"""mmdebstrap ties the sources that it writes to a keyring of its own choice, despite `--keyring`.
That is the host's, or Debian's removed keys once the release has passed into long-term support.
"""
_DPKG_OPTIONS = (
    "force-unsafe-io",
    "path-exclude=/usr/share/doc/*",
    "path-include=/usr/share/doc/*/copyright",
    "path-exclude=/usr/share/man/*",
    "path-exclude=/usr/share/help/*",
    "path-exclude=/usr/share/locale/*/*",
)
_LEFT_OUT = (
    "./dev/*",
    # These come from the host, and a mirror's or proxy's address may hold a password.
    "./etc/resolv.conf",
    "./etc/hostname",
    "./etc/apt/sources.list",
    "./etc/apt/sources.list.d/*",
    "./etc/apt/apt.conf.d/99mmdebstrap",
    "./var/log/apt/*",
)


def build(recipe: Recipe, folder: Path, mirror: str | None, log: Path) -> None:
    """Make `folder/root`."""
    root, python, conda = folder / "root", folder / "python", folder / "conda"
    root.mkdir(parents=True)
    log.write_text("")
    with ThreadPoolExecutor(2) as pool:
        fetching = [pool.submit(_fetch_python, recipe, python, log)]
        if recipe.conda:
            fetching.append(pool.submit(_fetch_conda, recipe, conda, log))
        _bootstrap(recipe, root, mirror, log)
        for future in fetching:
            future.result()
    python.replace(root / f"usr/local/lib/python{PYTHON}/dist-packages")
    if recipe.conda:
        conda.replace(root / "usr/lib/conda")
    _finish(recipe, root, log)
    chown_to_sandbox_user(folder, log)


def chown_to_sandbox_user(folder: Path, log: Path) -> None:
    """Give root's work to the user who runs root's desktops."""
    if os.geteuid() == 0:
        run("chown", ["chown", "-hR", f"{sandbox_uid()}:{sandbox_uid()}", folder], log)


def mmdebstrap(
    variant: str, packages: Sequence[str], mirror: str | None, keyring: Path, *more: str
) -> list[str]:
    """The command that writes a tar of these packages to stdout."""
    command = [
        "mmdebstrap",
        f"--mode={'root' if os.geteuid() == 0 else 'unshare'}",
        f"--variant={variant}",
        "--format=tar",
        f"--keyring={keyring}",
        _USE_OUR_KEYRING,
        f"--include={','.join(packages)}",
        "--aptopt=Acquire::Retries 3",
        *(f"--aptopt={option}" for option in transport_options(_output_of("apt-config", "dump"))),
        *(f"--dpkgopt={option}" for option in _DPKG_OPTIONS),
        *more,
        SUITE,
        "-",
        *([mirror] if mirror else _host_sources()),
    ]
    if os.geteuid() == 0 and _output_of("unshare", "--mount", "echo", "allowed"):
        # Its mounts then vanish with it, however it ends.
        command[:0] = ["unshare", "--mount"]
    # A subordinate user unpacks the packages, and may be unable to enter the caller's TMPDIR.
    return ["env", "TMPDIR=/var/tmp", *command]


def _bootstrap(recipe: Recipe, root: Path, mirror: str | None, log: Path) -> None:
    tar = ["tar", "-x", "--no-same-owner", "--no-same-permissions", "-C", str(root)]
    tar += [f"--exclude={pattern}" for pattern in _LEFT_OUT]
    with debian_keyring() as keyring:
        command = mmdebstrap("apt", recipe.packages, mirror, keyring)
        pipeline = f"{shlex.join(command)} | {shlex.join(tar)}"
        run("mmdebstrap", ["bash", "-o", "pipefail", "-c", pipeline], log)


def transport_options(apt_config: str) -> list[str]:
    """The lines of `apt-config dump` that say how to reach a mirror: proxies and certificates."""
    return re.findall(r'^Acquire::(?:https?::|Check-|ForceIPv)\S* ".+";$', apt_config, re.M)


def _host_sources() -> list[str]:
    """The host's own sources for our release. With none, mmdebstrap takes Debian's."""
    listed = _output_of(
        *("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(CODENAME) $(COMPONENT)"),
        *("Origin: Debian", "Identifier: Packages", "Component: main"),
    )
    suites = (SUITE, f"{SUITE}-updates", f"{SUITE}-security")
    sources = sorted({line for line in listed.splitlines() if line.split()[2] in suites})
    return sources if any(line.split()[2] == SUITE for line in sources) else []


def pip_install(target: Path) -> list[str]:
    """The host's pip, which knows the host's index, installing for the image's Python."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in _GLIBC_MINORS)]
    platforms = [f"--platform={tag}_{platform.machine()}" for tag in tags]
    return [*_PIP, f"--target={target}", f"--python-version={PYTHON}", *platforms]


def _fetch_python(recipe: Recipe, target: Path, log: Path) -> None:
    run("pip", [*pip_install(target), "--no-deps", *recipe.python], log)
    # The libraries' own tests are a third of their code, all of which the build would compile.
    for tests in sorted(target.rglob("tests/"), reverse=True):
        shutil.rmtree(tests)


def _fetch_conda(recipe: Recipe, target: Path, log: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as tools:
        run("pip", [*_PIP, f"--target={tools}", _RATTLER], log)
        unpack = [sys.executable, str(_UNPACK_CONDA), str(target), *recipe.conda]
        run("fetching conda.txt", ["env", f"PYTHONPATH={tools}", *unpack], log)


def _finish(recipe: Recipe, root: Path, log: Path) -> None:
    bwrap: list[str | Path] = ["bwrap", "--unshare-all", "--unshare-user", "--die-with-parent"]
    bwrap += ["--uid", "1000", "--gid", "1000", "--bind", root, "/"]
    bwrap += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    environment = ["env", "-i", "HOME=/home/user", "LANG=en_US.UTF-8", "PATH=/usr/bin:/usr/sbin"]
    run("finish.sh", [*bwrap, *environment, "sh", "-exc", "\n".join(recipe.finish)], log)


def _output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def run(what: str, command: Sequence[str | Path], log: Path) -> None:
    """One stage of a build. Its output goes to `log`."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            cwd="/",
            umask=0o022,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise BadInput(f"{what} did not finish in {_SECONDS} s: check the network") from error
    with log.open("a") as file:
        file.write(done.stdout)
    if done.returncode != 0:
        ending = "\n".join(done.stdout.splitlines()[-12:])
        raise BadInput(f"the image was not built, because {what} failed (see {log}):\n{ending}")
