"""The programs that a task needs: whether the desktop has them, and which ones open a window."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from deskfarm.desktops import backend_for
from deskfarm.tasks.base import Bench
from deskfarm.tasks.commands import calls_of
from deskfarm.tasks.setup.steps import Launch, Step

_APPLICATION_PROGRAMS = {
    "gimp": "gimp",
    "libreoffice_impress": "loimpress",
    "thunderbird": "thunderbird",
    "vlc": "vlc",
    "vs_code": "code",
}
"""The program behind each need that some built-in image lacks."""
_PRINT_MISSING = 'for program; do command -v "$program" > /dev/null || echo "$program"; done'

WINDOW_SECONDS = 90
"""How long set-up waits for a launched program's window. OSWorld sleeps a minute instead."""

_WINDOW_CLASSES = {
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


def find_missing(bench: Bench, config: Sequence[Step] = ()) -> str | None:
    """A message, if the desktop lacks a task's application or a program that `config` launches."""
    desktop, settings = bench.spec.desktop, bench.settings
    wanted = set()
    if not backend_for(desktop, settings).has_custom_image(desktop, settings):
        wanted = {
            program for need, program in _APPLICATION_PROGRAMS.items() if need in bench.task.needs
        }
    # After `||` comes another program, for when the first is missing.
    launches = [step for step in config if isinstance(step, Launch) and "||" not in step.line]
    first = (call.words[0] for step in launches for call in calls_of(step.command)[:1])
    wanted |= {program for program in first if re.fullmatch(r"[\w.+-]+", program)}
    if not wanted or bench.desktop.platform != "linux":
        return None
    absent = bench.desktop.execute(
        ["bash", "-c", _PRINT_MISSING, "bash", *sorted(wanted)]
    ).output.split()
    if not absent:
        return None
    return (
        f"it needs {', '.join(absent)}, which the image {desktop.image} lacks: "
        "set desktop.image to one that has it"
    )


def opened_by(step: Launch) -> tuple[str, str | None]:
    """The program that a step launches, and its window's class if it is known to open one."""
    program = next((word for word in step.line.split() if "=" not in word), "")
    windowless = _WINDOWLESS.search(step.line)
    return program, None if windowless else _WINDOW_CLASSES.get(PurePosixPath(program).name)
