"""A desktop that the user's own loop drives, as it would one of Gymnasium's environments."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from deskfarm.agents.actions import terminate
from deskfarm.client.connection import Connection
from deskfarm.client.files import group_of
from deskfarm.client.run import Run
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.errors import BadInput, DeskfarmError, EpisodeLost, NotFound
from deskfarm.core.names import suggest
from deskfarm.core.records import Group, Result, Step
from deskfarm.core.task import Task
from deskfarm.protocol.leased_desktops import DesktopState, StepRequest, StepResponse
from deskfarm.runtime.packages import Say
from deskfarm.tasks import LoadedTask

Info = dict[str, Any]

_LONG_POLL_SECONDS = 2
_HEARTBEATS_PER_TIMEOUT = 20
_RELEASE_SECONDS = 30
_TRUNCATIONS = ("max_steps", "max_seconds")

_STOPS = ("terminate", "answer")


@dataclass(frozen=True)
class DesktopView:
    """What your loop observes after a `reset` or a `step`."""

    instruction: str
    """The task's instruction, or that of its current phase."""
    screenshot: bytes | None
    """The screen as a PNG. None with `agent.max_images=0`, or if the step broke the desktop."""
    results: list[ActionRecord]
    """The last step's actions, each with `output`, `stderr`, `exit_code` and any `refusal`."""


class LeasedDesktop:
    """A desktop that your own loop drives, from `Farm.lease`. Use it from one thread.

    Each `reset` adds an episode to one run, on a fresh desktop. If an episode ends with no score,
    as when its desktop is lost or you take no step for `policy.timeout` seconds, the next call
    raises `EpisodeLost`, and you can `reset` again.
    """

    def __init__(
        self,
        connection: Connection,
        run: Run,
        load: Callable[[], Sequence[LoadedTask]],
        request: Callable[[LoadedTask, Group], None],
        idle_timeout: float,
        say: Say,
    ) -> None:
        """`request` has the farm start a desktop for a task, as the given group of the run."""
        self.run = run
        """The run that records the episodes. It exists from the first `reset` on."""
        self.episode: str | None = None
        """The id of the latest episode."""
        self._connection = connection
        self._load = load
        self._request_desktop = request
        self._idle_timeout = idle_timeout
        self._say = say
        self._state: DesktopState | None = None
        self._released = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def tasks(self) -> dict[str, LoadedTask]:
        """The tasks that the spec names, by id."""
        return {loaded.task.id: loaded for loaded in self._load()}

    def reset(
        self, task: str | LoadedTask | None = None, *, timeout: float = 1800
    ) -> tuple[DesktopView, Info]:
        """Start an episode on a fresh desktop, and return a view and `info`.

        `task` is an id or a loaded task, and may be left out if the spec names only one. An earlier
        episode that has not ended is cancelled. Raises `EpisodeLost` if the wait for a slot and the
        task's set-up take more than `timeout` seconds.
        """
        loaded = task if isinstance(task, LoadedTask) else self._task_by_id(task)
        group = group_of(loaded, 1, f"{loaded.task.id}-{secrets.token_hex(4)}")
        self.close()
        self._request_desktop(loaded, group)
        [self.episode] = group.episode_ids()
        self._state, self._released = DesktopState(phase="starting"), threading.Event()
        threading.Thread(
            target=self._keep_alive, args=(self._path, self._released), daemon=True
        ).start()
        if self._wait_until_ready(timeout).phase == "starting":
            self.close()
            raise EpisodeLost(
                f"{self.episode} had no desktop after {timeout:g} s: if others hold every slot, "
                "close some, or raise concurrency"
            )
        return self._view(), self._info()

    def step(
        self, actions: Action | Sequence[Action], *, text: str = ""
    ) -> tuple[DesktopView, float, bool, bool, Info]:
        """Run one action or several, and return `(view, reward, terminated, truncated, info)`.

        The reward is 0 until the episode ends, and then its score. The step and time limits set
        `truncated`. `info` has the `episode`, the `step`, and at the end the `result`. `text` is
        kept in the record.

        An invalid action raises `BadInput`, and counts as no step. A step runs once, even if the
        connection drops and it is sent again.
        """
        if isinstance(actions, str):
            raise BadInput("step takes actions: use gui or bash, of deskfarm.agents.actions")
        if self._result():
            raise BadInput(f"the episode {self.episode} has ended: call reset")
        self._send([actions] if isinstance(actions, Action) else actions, text)
        result = self._result()
        truncated = result is not None and result.stop_reason in _TRUNCATIONS
        reward = (result and result.score) or 0.0
        return self._view(), reward, result is not None and not truncated, truncated, self._info()

    def evaluate(self) -> float:
        """End the episode as if its agent had finished, and return its score.

        Grading ends the episode because no grader enters a desktop while an agent can act.
        """
        while (result := self._result()) is None:  # A task may have several phases.
            self._send([terminate("success")], "")
        assert result.score is not None
        return result.score

    def observe(self) -> DesktopView:
        """Return a view with a new screenshot. This is not a step, and is not recorded."""
        self._state = self._state and DesktopState(phase="busy")
        is_live = self._result() is None
        png = self._connection.send("GET", f"{self._path}/screen") if is_live else b""
        return self._view(png)

    def wait(self) -> Result:
        """Keep the desktop while the viewer drives it, and return the episode's result."""
        while (result := self._result()) is None:
            time.sleep(_LONG_POLL_SECONDS / 4)
            self._state = DesktopState(phase="busy")  # So that the farm is asked again.
        return result

    def close(self) -> None:
        """Give the desktop back. An episode that has not ended is cancelled, and has no score."""
        self._released.set()
        if self._state and self._state.phase != "ended":
            with suppress(DeskfarmError):  # The farm reclaims it anyway.
                self._connection.send("DELETE", self._path)
                if self._state.phase != "starting":  # A local farm must store the episode first.
                    self._state = DesktopState(phase="busy")
                    self._wait_until_ready(_RELEASE_SECONDS)
        self._state = None

    @property
    def _path(self) -> str:
        return f"/desktops/{self.run.name}/{self.episode}"

    def _task_by_id(self, task: str | None) -> LoadedTask:
        if task is None and len(self.tasks) > 1:
            raise BadInput(f"there are {len(self.tasks)} tasks: give the id of one")
        if task is not None and task not in self.tasks:
            raise BadInput(f"there is no task {task}{suggest(str(task), self.tasks)}")
        return self.tasks[task or next(iter(self.tasks))]

    def _send(self, actions: Sequence[Action], text: str) -> None:
        step = StepRequest.checked(
            {"step": self._response().step + 1, "text": text, "actions": actions}
        )
        # If this call is interrupted or refused, the next call first reads the state.
        self._state = DesktopState(phase="busy")
        request = {"json": step.model_dump(mode="json"), "params": {"wait": _LONG_POLL_SECONDS}}
        self._state = self._connection.call(DesktopState, "POST", f"{self._path}/steps", **request)

    def _wait_until_ready(self, seconds: float = float("inf")) -> DesktopState:
        """Wait until the desktop is ready or has ended. The farm times out its own work."""
        if self._state is None:
            raise BadInput("no desktop is leased: call reset first")
        deadline, reported = time.monotonic() + seconds, None
        while self._state.phase in ("starting", "busy") and time.monotonic() < deadline:
            params = {"wait": _LONG_POLL_SECONDS}
            self._state = self._connection.call(DesktopState, "GET", self._path, params=params)
            if self._state.waiting and reported != (reported := self._state.waiting):
                self._say(f"Waiting: {reported}")
        if self._state.phase == "ended":
            self._released.set()
        return self._state

    def _result(self) -> Result | None:
        """The result, or None while the episode goes on. Raises `EpisodeLost` if it has no
        score.
        """
        state = self._wait_until_ready()
        if state.phase != "ended" or (state.result and state.result.status == "scored"):
            return state.result
        why = (state.result.error or "it was cancelled") if state.result else "its desktop was lost"
        raise EpisodeLost(f"{self.episode} of {self.run.name} has no score: {why}")

    def _response(self) -> StepResponse:
        result, response = self._result(), self._wait_until_ready().sight
        if response is None:
            raise BadInput(f"{self.episode} ended before it began: {result and result.stop_detail}")
        return response

    def _view(self, png: bytes = b"") -> DesktopView:
        response = self._response()
        screenshot = png or (self.run.blob(response.screenshot) if response.screenshot else None)
        return DesktopView(response.instruction, screenshot, response.results)

    def _info(self) -> Info:
        return {"episode": self.episode, "step": self._response().step, "result": self._result()}

    def _keep_alive(self, path: str, released: threading.Event) -> None:
        # The owner's next call meets any error too. httpx raises RuntimeError once it is closed.
        while not released.wait(self._idle_timeout / _HEARTBEATS_PER_TIMEOUT):
            with suppress(DeskfarmError, RuntimeError):
                if self._connection.call(DesktopState, "GET", path).phase == "ended":
                    return


def recorded(run: Run, episode: str, until: int | None) -> tuple[LoadedTask, list[Step]]:
    """Return an episode's task, as the farm stored it, and its first `until` steps.

    A task's id stands for its first sample.
    """
    known = {each: group for group in run.groups() for each in group.episode_ids()}
    found = next((each for each in (episode, f"{episode}.0") if each in known), None)
    if found is None:
        hint = suggest(episode, list(known)[:5000])
        raise NotFound(f"the run {run.name} has no episode {episode}{hint}")
    # The attempt that was scored, or else the last that took a step.
    attempts = sorted(run.attempts(found), key=lambda a: (a.grade is not None, bool(a.steps)))
    if not attempts:
        raise NotFound(f"{found} of {run.name} has no trajectory: it never ran, or was discarded")
    steps, digest = attempts[-1].steps, known[found].task
    if until is not None and not 0 <= until <= len(steps):
        raise BadInput(f"--step {until}: give 0 to {len(steps)}, for {found}")
    return LoadedTask(Task.from_bytes(run.blob(digest), digest), Path(found)), steps[:until]


def replay(desktop: LeasedDesktop, steps: Sequence[Step]) -> Iterator[str]:
    """Take the steps again, and yield a line for each command whose exit code differs."""
    for number, step in enumerate(steps, 1):
        # An earlier stop led to the task's next phase, but the last could end the episode.
        past = [a for a in step.actions if _had_effect(a, may_stop=number < len(steps))]
        if not past:
            continue
        actions = [Action(**a.model_dump(include=set(Action.model_fields))) for a in past]
        view, _, terminated, truncated, info = desktop.step(actions, text=step.text)
        if terminated or truncated:
            reason = info["result"].stop_reason
            raise BadInput(f"step {number} ends the episode ({reason}): give an earlier --step")
        for before, now in zip(past, view.results, strict=False):
            if before.exit_code != now.exit_code:
                yield f"Step {number} {_ending(now)}, and in the record it {_ending(before)}."


def _had_effect(action: ActionRecord, *, may_stop: bool) -> bool:
    """Whether the action did anything to the desktop."""
    is_idle = action.name == "ask" or (action.name in _STOPS and not may_stop)
    return action.refusal is None and not is_idle


def _ending(action: ActionRecord) -> str:
    return "did not finish" if action.exit_code is None else f"exited with {action.exit_code}"
