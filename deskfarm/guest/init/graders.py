"""Running a grader on the image's own Python, where it still sees the desktop as the agent left it.

The grader joins the agent's pid namespace, so that process ids mean the same to both. The agent's
processes can see the grader, but cannot read its files or write its output: the grader holds a
capability that they lack, and the kernel lets no process inspect one with more capabilities.
"""

import base64
import fcntl
import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from .. import web
from ..commands import Result, Runner, closing_descriptor
from ..idle import PACED
from . import changes
from .grader_root import PACKAGES, GraderRoot

AGENT_ROOT = Path("/run/desk")
"""The root that the agent sees."""

_UPPER = Path("/run/upper")
_GRADER_ROOT = Path("/run/view")
_FOLDER, _ORIGINALS = "/.grader", "/.desk"
_BOUND = (*(name for name in changes.SHARED if name != "run/user"), "run", "dev/shm")
_NS_GET_USERNS = 0xB701
_USER = 1000
_SIGNALLED = {128 + number for number in signal.Signals}
_XDOTOOL = """#!/bin/sh
/usr/bin/xdotool "$@" || exit
exec python3 -Ic 'from deskfarm_guest import idle; idle.wait(lambda: False, idle.SHORT_TIMEOUT)'
"""
"""Waits after xdotool as `PACED` does after pyautogui, since a crowded host saves slowly."""
_SUDO = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do case $1 in -u | -g | -p) shift ;; esac; shift; done
exec "$@"
"""
"""In a VM a grader can read every file already, and may not become root."""
_START = """
import atexit, gc, os, sys
atexit.register(gc.freeze)
__file__ = os.path.abspath(os.environ.pop("DESKFARM_SCRIPT"))
sys.argv[0], sys.path[0] = __file__, os.path.dirname(__file__)
del atexit, gc, os, sys
exec(compile(open(__file__, "rb").read(), __file__, "exec"))
"""
"""The agent's processes can read a command line, so the script's name is not on it.

Freezing spares the grader a last garbage collection, which is a sixth of a short one's work.
"""


@contextmanager
def grader_folder(request: web.Request, parent: str | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for part in ("tmp", "bin", "files"):
            (folder / part).mkdir()
        for relative, content in request.json["files"].items():
            path = (folder / "files" / relative).resolve()
            if not path.is_relative_to(folder / "files"):
                raise ValueError(f"{relative} is outside the grader's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(content))
        programs = {"xdotool": _XDOTOOL} | ({"sudo": _SUDO} if os.geteuid() == 0 else {})
        for program, script in programs.items():
            (folder / "bin" / program).write_text(script)
            (folder / "bin" / program).chmod(0o755)
        if os.geteuid() == 0:
            for path in (folder, *folder.rglob("*")):
                os.chown(path, _USER, _USER)
        yield folder


def run(
    request: web.Request,
    folder: str,
    grader_root: GraderRoot,
    wrapper: Sequence[str] = (),
    pass_fds: Sequence[int] = (),
) -> Result:
    """`folder` is where the grader finds what `grader_folder` made."""
    env = {
        "PYTHONNOUSERSITE": "1",  # The home is the agent's, so no Python may load packages from it.
        "OPENSSL_CONF": os.devnull,  # It can name a library to load.
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
        "TMPDIR": f"{folder}/tmp",
        PACED: "1",
        "DESKFARM_SCRIPT": request.json["script"],
        "DESKFARM_AGENT_PACKAGES": f"/{PACKAGES}",
        "DESKFARM_REMOVED_PROGRAMS": "/".join(sorted(grader_root.removed_programs))[:100_000],
        "DESKFARM_OVERSIZED_FILES": "\n".join(f"/{path}" for path in grader_root.oversized_files)[
            :100_000
        ],
    }
    return Runner().run(
        [*wrapper, "env", "-C", f"{folder}/files", "/usr/bin/python3", "-c", _START],
        request.json["seconds"],
        request.json["output_bytes"],
        env=env,
        cwd="/",
        pass_fds=pass_fds,
    )


class Graders:
    """Runs graders in a sandbox, and in a VM, where this process is root."""

    def __init__(self, guest: int) -> None:
        """`guest` is the id of pid 1 among the agent's processes."""
        self._guest = guest
        self._grader_root = GraderRoot(_GRADER_ROOT, _ORIGINALS)

    def run(self, request: web.Request) -> web.Reply:
        self._grader_root.apply(changes.in_upper(AGENT_ROOT, _UPPER))
        result = None
        with suppress(OSError):
            result = self._run(request, joined=True)
        # The agent's processes have all ended, or one of them kills whatever it sees.
        if result is None or result.exit_code in _SIGNALLED or result.stderr.startswith("bwrap:"):
            result = self._run(request, joined=False)
        return web.as_json(asdict(result))

    def _run(self, request: web.Request, *, joined: bool) -> Result:
        with ExitStack() as stack:
            folder = stack.enter_context(grader_folder(request))
            namespaces = self._namespaces(stack) if joined else {}
            argv = ["bwrap", *(f for name, fd in namespaces.items() for f in (name, str(fd)))]
            argv += [
                "--ro-bind",
                str(_GRADER_ROOT),
                "/",
                "--dev-bind",
                "/dev",
                "/dev",
                "--proc",
                "/proc",
            ]
            for name in _BOUND:
                source = AGENT_ROOT / name
                if os.access(source, os.X_OK) and source.is_dir() and source.resolve() == source:
                    argv += ["--bind", str(source), f"/{name}"]
            for source, target in ((folder, _FOLDER), (AGENT_ROOT, _ORIGINALS)):
                (_GRADER_ROOT / target[1:]).mkdir(exist_ok=True)
                argv += ["--bind", str(source), target]
            argv += _credentials(joined=joined)
            return run(request, _FOLDER, self._grader_root, argv, list(namespaces.values()))

    def _namespaces(self, stack: ExitStack) -> dict[str, int]:
        def opened(kind: str) -> int:
            descriptor = os.open(f"/proc/{self._guest}/ns/{kind}", os.O_RDONLY)
            return stack.enter_context(closing_descriptor(descriptor))

        pids = opened("pid")
        if os.geteuid() == 0:
            return {"--pidns": pids}
        # Bubblewrap gave the guest two user namespaces, of which the outer owns the rest.
        owner = stack.enter_context(closing_descriptor(fcntl.ioctl(pids, _NS_GET_USERNS)))
        return {"--userns": owner, "--userns2": opened("user"), "--pidns": pids}


def _credentials(*, joined: bool) -> list[str]:
    """The end of bubblewrap's arguments."""
    if os.geteuid() == 0:  # With this one it reads root's files, as it does in a sandbox.
        kept = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
        return ["setpriv", f"--reuid={_USER}", f"--regid={_USER}", "--clear-groups", *kept]
    return ["--cap-add", "CAP_WAKE_ALARM"] if joined else ["--unshare-user"]
