"""`python -m benchmarks.stand_in`: a real worker that also has desktops which cost next to nothing.

A run gets them with `desktop.image=stand-in`. Any other image gives a real desktop. A stand-in
knows one command, `echo WORD >> ~/FILE`, and runs the task's own `reward.py` on what that wrote.
"""

import argparse
import io
import json
import os
import re
from collections.abc import Mapping
from functools import partial

from PIL import Image

from deskfarm import desktops
from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import HOME, Desktop, GuestReply, Outcome
from deskfarm.core.errors import DesktopLost
from deskfarm.core.spec import DesktopSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.service import service
from deskfarm.tasks.formats.bundle import tracer
from deskfarm.workers import app

IMAGE = "stand-in"

_APPEND = re.compile(r"echo (\w+) >> ~/(\w+)")


def _blank_png() -> bytes:
    Image.new("RGB", (64, 48)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


class StandIn:
    """As much of a `Desktop` as a bundle without a set-up script uses."""

    platform = "linux"
    _BLANK = _blank_png()

    def __init__(self, spec: DesktopSpec, noise: int = 0) -> None:
        """With `noise`, each screenshot has that many random bytes, and so is a new blob."""
        self.size = spec.width, spec.height
        self._noise = noise
        self._files: dict[str, str] = {}
        self._closed = False

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        self._check()
        if found := _APPEND.fullmatch(action.command.strip()):
            path = f"{HOME}/{found[2]}"
            self._files[path] = f"{self._files.get(path, '')}{found[1]}\n"
        return Outcome(Completed(exit_code=0), self.observe() if screenshot else None)

    def observe(self) -> bytes:
        self._check()
        # Readers ignore what follows a PNG's last chunk.
        return self._BLANK + repr(self._files).encode() + os.urandom(self._noise)

    def execute(self, command: object, *, shell: bool = False, timeout: float = 120) -> Completed:
        """It has no programs, so a census of its files finds none."""
        self._check()
        return Completed(exit_code=127)

    def call(self, route: str, payload: object, *, timeout: float = 120) -> GuestReply:
        return GuestReply(200, self.observe()) if route == "/screenshot" else GuestReply(404, b"")

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        self._check()
        printed = io.StringIO()
        script = json.loads(files[tracer.OPTIONS_FILE])["script"]
        exec(files[script], {"open": self._open, "print": partial(print, file=printed)})
        return Completed(output=printed.getvalue(), exit_code=0)

    def close(self) -> None:
        self._closed = True

    def _open(self, path: str) -> io.StringIO:
        if path not in self._files:
            raise FileNotFoundError(path)
        return io.StringIO(self._files[path])

    def _check(self) -> None:
        if self._closed:
            raise DesktopLost("the desktop was closed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=int, default=0, help="random bytes in each screenshot")
    noise = parser.parse_args().noise
    with service() as settings:

        def start(spec: DesktopSpec, cancel_token: CancelToken) -> Desktop:
            if spec.image == IMAGE:
                return StandIn(spec, noise)
            return desktops.start(spec, settings, cancel_token)

        app.serve(settings, start)


if __name__ == "__main__":
    main()
