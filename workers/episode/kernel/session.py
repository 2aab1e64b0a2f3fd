"""Runs an agent's cells and commands as kernel manager jobs, and serves their model requests."""

import math
import re
import shlex
import time
import uuid
from contextlib import AbstractContextManager, nullcontext

from pydantic import JsonValue

from deskfarm.actions.classifier.cells import shell_script
from deskfarm.core import limits
from deskfarm.core.actions import Action, CellResult, ToolUse
from deskfarm.core.desktop import PASSWORD, Desktop, Outcome
from deskfarm.core.errors import InterfaceBroken, SetupFailed
from deskfarm.core.interfaces import PACKAGE, SETUP, Repository
from deskfarm.core.references import Reference
from deskfarm.core.spec import AgentSpec
from deskfarm.inference import Policy
from deskfarm.inference.untrusted_images import as_png
from deskfarm.store.blobs import Blobs
from deskfarm.workers.episode.kernel import installing, messaging
from deskfarm.workers.episode.kernel.messaging import Report
from deskfarm.workers.episode.kernel.model_calls import ToolRequests

_KEPT = "The kernel has kept its variables."
_DIED = "The kernel ended, and has been restarted: its variables and imports are gone."
_HAD_DIED = "The kernel had ended, so this cell ran in a new one, without the earlier variables."
_LOST = "What ran this was killed or is stuck, so its result is lost. It was not run again."

_SPARE_MESSAGES = 3
_MAX_TOOLS = 200
_TOOL = re.compile(r"(\w+)\.\w{1,100}")
_BYTES_PER_CHAR = 4


class KernelSession:
    """A desktop with a kernel and an interface repository in it, on any backend."""

    def __init__(
        self, desktop: Desktop, spec: AgentSpec, files: Repository, policy: Policy, blobs: Blobs
    ) -> None:
        self.policy = policy
        """Answers the requests of tools."""
        self._desktop = desktop
        self._spec = spec
        self._files = files
        self._always_links = installing.uses_home_path(files)
        self._blobs = blobs
        self._tool_requests = ToolRequests(spec, policy, blobs, max(desktop.size))
        self._kernel: str | None = None
        """The id of the kernel that the model believes to be running."""

    def install(self) -> None:
        """Copy files, and run none of the repository's."""
        try:
            installing.install_runtime(self._desktop, with_ipython=self._spec.uses_ipython)
            if self._files:
                installing.install_repository(self._desktop, self._files)
        except OSError as error:
            raise SetupFailed(str(error)) from error

    def set_up(self, password: str = PASSWORD, *, is_our_image: bool = True) -> str:
        """Run `setup.sh`, and return its output. Raises `InterfaceBroken` or `DesktopBroken`.

        Agent S4's scripts hand the password to `sudo -S`. Its seed installs every program that it
        needs if `scrot` is missing, so another's image is not shown our stand-in for that.
        """
        seconds = limits.INTERFACE_SETUP_SECONDS
        path = "" if is_our_image else f'PATH="${{PATH%:{installing.STAND_INS}}}" '
        variables = f"{path}CLIENT_PASSWORD={shlex.quote(password)}"
        command = f"cd {installing.MOUNT} && {variables} bash {SETUP}"
        action = Action(name="bash", kind="cli", command=command, time_limit=seconds)
        with self._linked(PACKAGE.encode() in self._files[SETUP]):
            done = self._run_job(action, requests=0, screenshot=False)[0].completed
        if done.exit_code == 0:
            return done.output + done.stderr
        how = "was killed" if done.exit_code is None else f"exited with {done.exit_code}"
        how = f"ran past {seconds} s" if done.timed_out else how
        printed = (done.stderr.strip() or done.output.strip())[-1000:]
        failure = f"{SETUP} {how}: {printed}".removesuffix(": ")
        if self._spec.setup_may_fail:
            return failure
        raise InterfaceBroken(failure, log=done.output + done.stderr)

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        """Like `Desktop.run`. Pure GUI actions can call no tool, so they bypass the kernel."""
        is_only_input = action.kind == "gui" and PACKAGE not in action.command
        if action.name == "wait" or (action.name == "bash" and is_only_input):
            return self._desktop.run(action, screenshot=screenshot)
        # A Python that is typed into a terminal's window finds the package only in its folder.
        is_typed = action.kind == "gui" and PACKAGE in action.command
        with self._linked(is_typed or installing.uses_path(action.command)):
            report, screen, waited = self._run_job(
                action, requests=self._tool_requests.requests_left, screenshot=screenshot
            )
        images, notices = self._attached(report)
        if report.wants_screen:
            screen = screen or self._desktop.observe()
            images.append(self._blobs.put_image(screen))
        worked = CellResult(
            **dict(report.completed),
            tools=self._tools(report),
            images=images,
            notice=" ".join([*self._kernel_notices(report), *notices]) or None,
        )
        return Outcome(worked, screen if screenshot else None, waited)

    def clear(self) -> None:
        """Remove the kernel after the agent stops, so that it cannot change the score."""
        installing.clear(self._desktop)

    def _linked(self, is_needed: bool) -> AbstractContextManager[None]:
        is_needed = bool(self._files) and (is_needed or self._always_links)
        return installing.linked(self._desktop) if is_needed else nullcontext()

    def _run_job(
        self, action: Action, *, requests: int, screenshot: bool
    ) -> tuple[Report, bytes | None, float]:
        """Run a job to its end. Only the first message starts it; the rest poll or respond."""
        job, waited = uuid.uuid4().hex, 0.0
        start = _start(action, requests)
        if self._spec.uses_ipython and action.name == "python":
            start |= _in_ipython(action, self._spec)
        message: dict[str, JsonValue] = {"job": job, "start": start}
        sends_input = action.kind != "cli" or bool(self._files)
        spare = math.ceil(action.time_limit / messaging.WAIT_SECONDS) + _SPARE_MESSAGES
        while True:
            report, screen = messaging.exchange(
                self._desktop,
                message,
                sends_input=sends_input,
                screenshot=screenshot,
                with_ipython=self._spec.uses_ipython,
            )
            message = {"job": job}
            if report.state in ("ended", "lost"):
                return report, screen, waited
            if report.state != "requesting" or not self._tool_requests.requests_left:
                spare -= 1
            if spare < 0:
                return Report(state="lost"), screen, waited
            if report.state == "requesting":
                requested = time.monotonic()
                response = self._tool_requests.respond(report.messages)
                message |= {"request_id": report.request_id, "response": response}
                waited += time.monotonic() - requested

    def _kernel_notices(self, report: Report) -> list[str]:
        if report.state == "lost":
            return [_LOST]
        if report.kernel is None:
            return []
        notices = [_HAD_DIED] if self._kernel not in (None, report.kernel) else []
        self._kernel = None if report.died else report.kernel
        if report.died:
            return [*notices, _DIED]
        return [*notices, _KEPT] if report.completed.timed_out else notices

    def _attached(self, report: Report) -> tuple[list[Reference], list[str]]:
        images, notices = [], []
        for number, data in enumerate(report.images, 1):
            try:
                images.append(self._blobs.put_image(as_png(data, max(self._desktop.size))))
            except ValueError as error:
                notices.append(f"Image {number} is not shown: {error}.")
        return images, notices

    def _tools(self, report: Report) -> dict[str, ToolUse]:
        """The tool calls in the report, counting only modules that were mounted."""
        named = filter(None, map(_TOOL.fullmatch, sorted(report.tools)))
        mounted = [tool[0] for tool in named if f"helpers/{tool[1]}.py" in self._files]
        return {tool: report.tools[tool] for tool in mounted[:_MAX_TOOLS]}


def _start(action: Action, requests: int) -> dict[str, JsonValue]:
    is_cell = action.name == "python"
    script = shell_script(action.command) if is_cell else action.command
    return {
        "code": action.command if script is None else script,
        "is_cell": is_cell,
        "is_shell": script is not None,
        "seconds": action.time_limit,
        "grid": list(action.extent) if action.extent else None,
        "requests": requests,
        "output_bytes": limits.OUTPUT_BYTES,
    }


def _in_ipython(action: Action, spec: AgentSpec) -> dict[str, JsonValue]:
    """The guest keeps both ends of a stream, and the first must hold all that is shown."""
    chars = min(spec.tool_output_chars, limits.OUTPUT_BYTES)
    return {
        "code": action.command,
        "in_ipython": True,
        "shown_chars": chars,
        "output_bytes": 2 * _BYTES_PER_CHAR * (chars + 1),
    }
