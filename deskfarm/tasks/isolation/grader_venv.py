"""The virtual environment for benchmarks' code, whose libraries would clash with the user's own.

It holds OSWorld's release and what its graders import, which is enough for the other benchmarks.
"""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.runtime.packages import Say, install_packages
from deskfarm.tasks.remedies import install_graders
from deskfarm.tasks.setup.runner import tail

RELEASE = "desktop-env==1.0.2"

CONSTRAINTS = Path(__file__).with_name("constraints.txt")
_WARM_UP = Path(__file__).with_name("inside") / "importing.py"
_SECONDS = 1800


@dataclass(frozen=True)
class GraderVenv:
    venv: Path

    @property
    def python(self) -> Path:
        return self.venv / "bin" / "python"

    @property
    def interpreter_prefix(self) -> Path:
        """The installation of Python that the environment was made from."""
        return Path((self.venv / "ready").read_text())

    def install(self, *arguments: str | Path) -> None:
        run(self.python, "-m", "pip", "install", *arguments)

    def package(self, name: str) -> Path:
        return next(self.venv.glob("lib/python*/site-packages")) / name


def require(settings: Settings, benchmark: str = "osworld") -> GraderVenv:
    venv = _location(settings)
    if not _is_ready(venv):
        raise BadInput(
            f"the graders' environment is missing: {install_graders(benchmark, settings)}"
        )
    return GraderVenv(venv)


def build(settings: Settings, say: Say, extend: Callable[[GraderVenv], None] | None = None) -> None:
    """Install the environment unless it is there. `extend` adds what one benchmark needs."""
    venv = _location(settings)
    if not shutil.which("bwrap"):
        install_packages(["bubblewrap"], say)
    try:
        venv.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(venv.with_suffix(".lock"), timeout=_SECONDS):
            if not _is_ready(venv):
                _install(venv, say)
            if extend:
                extend(GraderVenv(venv))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BadInput(f"could not install benchmarks' graders in {venv}: {error}") from error


def _location(settings: Settings) -> Path:
    """Named after its recipe, so that an upgrade builds anew and disturbs no running worker."""
    recipe = digest_of(RELEASE.encode() + CONSTRAINTS.read_bytes())
    return settings.cache / "graders" / f"osworld-{recipe[:12]}"


def _is_ready(venv: Path) -> bool:
    return (venv / "ready").exists() and (venv / "bin" / "python").exists()


def _install(venv: Path, say: Say) -> None:
    if importlib.util.find_spec("ensurepip") is None:
        install_packages([f"python3.{sys.version_info.minor}-venv"], say)
    say(f"Installing benchmarks' graders ({RELEASE}) in {venv}")
    python = venv / "bin" / "python"
    run(Path(sys.executable).resolve(), "-m", "venv", "--clear", venv)
    # The release declares torch and three clouds' SDKs, of which its graders use nothing.
    GraderVenv(venv).install("--no-deps", "--no-compile", "-r", CONSTRAINTS, RELEASE)
    # Graders get the environment read-only. One import compiles just the modules that they use.
    run(python, "-I", _WARM_UP, "desktop_env.desktop_env", folder=venv)
    (venv / "ready").write_text(sys.base_prefix)


def run(*command: str | Path, folder: Path | None = None) -> None:
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=_SECONDS, umask=0o022, cwd=folder
    )
    if done.returncode != 0:
        raise BadInput(f"could not install benchmarks' graders:\n{tail(done.stdout + done.stderr)}")
