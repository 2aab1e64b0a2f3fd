"""Starting a benchmark's code under bubblewrap, since some graders execute what the guest returns.

The process sees the system's programs, the graders' virtual environment and the benchmark's code,
all read-only, and a private `/tmp`. It has none of our variables, and no network.
"""

import os
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from deskfarm.core import limits
from deskfarm.core.desktop import GUEST_PORT
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.tasks.isolation.grader_venv import GraderVenv
from deskfarm.tasks.isolation.inside.importing import UPSTREAM

_ROOT = Path(__file__).parents[3]
_INSIDE = Path(__file__).with_name("inside")
_MAIN = "from deskfarm.tasks.isolation.inside import channel; channel.serve({!r})"
_NOBODY = 65534
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_VARIABLES = {
    "PATH": "/usr/bin:/bin:/usr/local/bin",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "NUMBA_CACHE_DIR": "/tmp/numba",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Program:
    title: str
    """The subject of messages about it, such as `OSWorld's grader`."""
    modules: Sequence[str]
    """Our modules that the process gets, besides `inside`. The first defines `CALLS`."""
    environment: GraderVenv
    code: Mapping[str, Path]
    """The code that it may import, by name. Never a whole checkout, which may hold keys."""
    ports: Sequence[int] = (GUEST_PORT,)
    """The ports on its loopback that are forwarded to the same ports of the desktop."""
    seconds: float = 900
    """How long it may run without sending the worker a message."""


def start(program: Program, channel: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start the process, which dies with the calling thread. `channel` is its socket to us."""
    with tempfile.TemporaryFile() as archive:
        _pack(program.modules, archive)
        given = ["--perms", "0444", "--ro-bind-data", str(archive.fileno()), "/program.zip"]
        arguments = ["-Iu", "/program.zip", str(channel), *map(str, program.ports)]
        return subprocess.Popen(
            _command(program, given, arguments),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=_VARIABLES,
            pass_fds=[archive.fileno(), channel],
            start_new_session=True,
        )


def probe(program: Program, settings: Settings) -> None:
    """Raise `BadInput` unless the program can be confined here, and can read its code."""
    if settings.desktop_namespace:
        return  # A cluster's scheduler may confine nothing, and is not where its workers run.
    reads = "import os, sys; [os.listdir(p) if os.path.isdir(p) else open(p) for p in sys.argv[1:]]"
    paths = [f"{UPSTREAM}/{name}" for name in program.code]
    try:
        command = _command(program, [], ["-I", "-S", "-c", reads, *paths])
        done = subprocess.run(command, env=_VARIABLES, capture_output=True, text=True, timeout=120)
        problem = done.stderr.strip().rpartition("\n")[2] if done.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    if problem is not None:
        raise BadInput(f"{program.title} cannot run under bubblewrap here: {problem}")


def _pack(modules: Sequence[str], file: IO[Any]) -> None:
    """Our modules under their own names, in packages that are otherwise empty."""
    names = [PurePath(*module.split(".")).with_suffix(".py") for module in modules]
    names += [path.relative_to(_ROOT) for path in _INSIDE.glob("[a-z]*.py")]
    with zipfile.ZipFile(file, "w") as archive:
        for package in {folder for name in names for folder in name.parents[:-1]}:
            archive.writestr(f"{package}/__init__.py", "")
        for name in names:
            archive.writestr(str(name), (_ROOT / name).read_bytes())
        archive.writestr("__main__.py", _MAIN.format(modules[0]))
    file.seek(0)


def _command(program: Program, options: Sequence[str], arguments: Sequence[str]) -> list[str]:
    is_root = os.geteuid() == 0
    # In a user namespace root would still own the host's files, so root becomes nobody instead.
    nobody = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    namespaces = ["ipc", "pid", "net", "uts", *([] if is_root else ["user"])]
    return [
        "bwrap",
        *(f"--unshare-{namespace}" for namespace in namespaces),
        *("--die-with-parent", "--new-session", "--dev", "/dev"),
        *(("--proc", "/proc") if _has_whole_proc() else ()),
        *("--perms", "1777", "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *_mounts(program),
        *options,
        *(nobody if is_root else []),
        "prlimit",
        f"--data={limits.GRADER_MEMORY_BYTES}",
        f"--fsize={limits.DOWNLOAD_BYTES}",
        "--core=0",
        str(program.environment.python),
        *arguments,
    ]


def _has_whole_proc() -> bool:
    """A container hides parts of `/proc`, and the kernel then refuses to mount another."""
    points = (line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines())
    return not any(p.startswith("/proc/") and p != "/proc/sys/fs/binfmt_misc" for p in points)


def _mounts(program: Program) -> Iterator[str]:
    environment = program.environment
    prefix = environment.interpreter_prefix
    python = [environment.python.resolve(), prefix / "lib", prefix / "lib64"]
    own = [path for path in python if path.exists() and not path.is_relative_to("/usr")]
    system = [path for path in map(Path, _SYSTEM) if path.exists()]
    binds = {path: path for path in (*system, *own, environment.venv)}
    binds |= {Path(UPSTREAM, name): source for name, source in program.code.items()}
    for target, source in binds.items():
        # Left to itself, bubblewrap makes these folders for root alone.
        for folder in reversed(target.parents[:-1]):
            yield from ("--dir", str(folder))
        yield from ("--ro-bind", str(source), str(target))
    for name, source in program.code.items():
        for hidden in _hidden(source):
            target = Path(UPSTREAM, name, hidden.relative_to(source))
            cover = ("--tmpfs",) if hidden.is_dir() else ("--ro-bind", os.devnull)
            yield from (*cover, str(target))


def _hidden(code: Path) -> Iterator[Path]:
    """The dot files to hide: people keep keys in a `.env`, and tokens in `.git`."""
    for folder, folders, files in os.walk(code):
        dotted = (Path(folder, name) for name in (*folders, *files) if name.startswith("."))
        yield from (path for path in dotted if not path.is_symlink())
        folders[:] = [name for name in folders if not name.startswith(".")]
