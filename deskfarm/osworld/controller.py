"""`DesktopEnv.controller`, whose replies have the keys that OSWorld's guest server gives them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from deskfarm.osworld import actions
from deskfarm.osworld.channel import Channel
from deskfarm.osworld.wire import Outcome

_NO_EXIT_CODE = -1
_PYTHON_SECONDS = 30


class Controller:
    """OSWorld's `PythonController`. Whatever runs code in the desktop is a recorded step.

    A command's output keeps only its first and last 32 KiB. A command that needs over 180 s, or a
    `script` of over 120 kB, is refused.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._shown: bytes | None = None

    @contextmanager
    def showing(self, screenshot: bytes) -> Iterator[None]:
        """Within the block this is the screenshot, until some code runs in the desktop."""
        self._shown = screenshot
        try:
            yield
        finally:
            self._shown = None

    def get_screenshot(self) -> bytes:
        """The screen as a PNG. Once the episode has ended, this is its last screen."""
        return self._shown or cast(bytes, self._channel.call("screenshot"))

    def get_accessibility_tree(self) -> str | None:
        """The accessibility tree as XML, or None if it cannot be read."""
        return cast(str | None, self._channel.call("accessibility_tree"))

    def get_terminal_output(self) -> str | None:
        """The text of the active terminal, or None if there is none."""
        return cast(str | None, self._channel.call("terminal"))

    def get_file(self, file_path: str) -> bytes | None:
        """A file of the desktop, or None if there is none. `evaluate` destroys the files."""
        return cast(bytes | None, self._channel.call("download", path=os.fspath(file_path)))

    def get_vm_platform(self) -> str:
        """`Linux` or `Windows`."""
        return cast(str, self._channel.call("platform"))

    def get_vm_screen_size(self) -> dict[str, int]:
        """The screen's `width` and `height` in pixels."""
        width, height = self._channel.call("size")
        return {"width": width, "height": height}

    def execute_python_command(self, command: str) -> dict[str, Any]:
        """Run Python with `pyautogui` imported, and give its `output`, `error` and `returncode`."""
        outcome = self._run("step", code=command)
        # The status says only that the command ran, even if it raised.
        status = "error" if outcome.exit_code is None else "success"
        return {**_reply(outcome), "status": status}

    def execute_action(self, action: str | dict[str, Any]) -> None:
        """Run a `computer_13` action."""
        if code := actions.code_of(action, actions.COMPUTER_13):
            self.execute_python_command(code)

    def run_python_script(self, script: str) -> dict[str, Any]:
        """Run Python for up to 30 s. The reply's `message` has both its `output` and `error`."""
        outcome = self._run("python", script=script, timeout=_PYTHON_SECONDS)
        reply = _reply(outcome)
        message = "\n".join(filter(None, (outcome.output, outcome.stderr)))
        return {**reply, "message": message, "return_code": reply["returncode"], "need_more": False}

    def run_bash_script(
        self, script: str, timeout: float = 30, working_dir: str | None = None
    ) -> dict[str, Any]:
        """Run bash. The reply's `output` has both its standard output and its standard error."""
        folder = working_dir and os.fspath(working_dir)
        reply = _reply(self._run("bash", script=script, timeout=timeout, folder=folder))
        return {**reply, "output": reply["output"] + reply["error"], "error": ""}

    def start_recording(self) -> None:
        """Do nothing, since the farm records every episode from its start."""

    def end_recording(self, dest: str) -> None:
        """Write the episode so far as a GIF, under the name `dest` with the suffix `.gif`.

        The farm keeps a screenshot of each step rather than a video. Scripts also call this after
        an error, so with no episode it writes nothing.
        """
        if self._channel.is_open:
            self._channel.call("write_gif", path=str(Path(dest).absolute().with_suffix(".gif")))

    def _run(self, method: str, **arguments: Any) -> Outcome:
        self._shown = None
        return cast(Outcome, self._channel.call(method, **arguments))


def _reply(outcome: Outcome) -> dict[str, Any]:
    return {
        "status": "success" if outcome.exit_code == 0 else "error",
        "output": outcome.output,
        "error": outcome.stderr,
        "returncode": _NO_EXIT_CODE if outcome.exit_code is None else outcome.exit_code,
    }
