"""Messages to the steward in a desktop. Each is one ordinary command, so it runs at most once."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from pydantic import Base64Bytes, Field, JsonValue, ValidationError

from deskfarm.core import limits
from deskfarm.core.actions import Action, Completed, ToolUse
from deskfarm.core.desktop import Desktop, Outcome
from deskfarm.core.errors import DesktopBroken
from deskfarm.core.model import Model
from deskfarm.workers.episode.kernel.installing import CLIENT, install_runtime

PATIENCE_SECONDS = 120
"""How long the steward holds a message before it says that the job is still running."""

_NOT_INSTALLED = 97


class Report(Model):
    """What the steward replied, which the agent may have had a hand in."""

    state: Literal["running", "asking", "ended", "lost", "unreadable"]
    question: str = Field("", max_length=64)
    messages: JsonValue = None
    completed: Completed = Completed()
    tools: dict[str, ToolUse] = Field(default_factory=dict)
    kernel: str | None = None
    """Names the process that ran the cell."""
    died: bool = False
    wants_screen: bool = False
    images: list[Base64Bytes] = Field(default_factory=list, max_length=limits.ACTIONS_PER_STEP)


def exchange(
    desktop: Desktop, message: Mapping[str, JsonValue], *, sends_input: bool, screenshot: bool
) -> tuple[Report, bytes | None]:
    """The steward's report, and the screen after it if asked for."""
    lines = [
        # The guest lets the screen settle for longer after a command that names one of these.
        "# It may use pyautogui or xdotool." if sends_input else "",
        f"[ -f {CLIENT} ] || exit {_NOT_INSTALLED}",
        f"exec python3 -I -S {CLIENT} {limits.OUTPUT_BYTES} <<'END'",
        json.dumps({**message, "patience": PATIENCE_SECONDS}),
        "END",
    ]
    command = "\n".join(lines)
    action = Action(name="bash", kind="cli", command=command, time_limit=limits.ACTION_SECONDS)
    outcome = desktop.run(action, screenshot=screenshot)
    if outcome.completed.exit_code == _NOT_INSTALLED:  # The agent deleted it, and nothing has run.
        try:
            install_runtime(desktop)
        except OSError as error:
            raise DesktopBroken(f"the kernel cannot be installed again: {error}") from error
        outcome = desktop.run(action, screenshot=screenshot)
    return _read(desktop, outcome), outcome.screenshot


def _read(desktop: Desktop, outcome: Outcome) -> Report:
    """A long reply is left in a file, whose path is printed in its place."""
    printed = outcome.completed.output
    reply = desktop.download(printed) if printed.startswith("/") else printed
    with suppress(ValidationError):
        return Report.model_validate_json(reply or "")
    return Report(state="unreadable")
