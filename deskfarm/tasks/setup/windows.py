"""Which launches open a window. Upstream sleeps a minute after set-up; we wait for the window."""

import re
from pathlib import PurePosixPath

from deskfarm.tasks.setup.steps import Launch

SECONDS = 90

_CLASSES = {
    "chromium": "chrom",
    "code": "code",
    "gimp": "gimp",
    "google-chrome": "chrom",
    "libreoffice": "office",
    "soffice": "office",
    "thunderbird": "thunderbird",
    "vlc": "vlc",
}
"""Programs that are slow to open a window, and part of its class."""

_WINDOWLESS = re.compile(
    r" (--?(headless|invisible|convert-to|print|version|no-interface|no-startup-window|intf)"
    r"|--\w+-extension|-[iI]\b)"
)


def opened_by(step: Launch) -> tuple[str, str | None]:
    """The program that a step launches, and its window's class if it is known to open one."""
    program = next((word for word in step.line.split() if "=" not in word), "")
    windowless = _WINDOWLESS.search(step.line)
    return program, None if windowless else _CLASSES.get(PurePosixPath(program).name)
