"""A desktop that the user's own loop drives, as it would one of Gymnasium's environments."""

import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

from deskfarm.client.async_desktop import (
    LONG_POLL_SECONDS,
    AsyncLeasedDesktop,
    DesktopView,
    Info,
    LeaseTerms,
)
from deskfarm.client.connection import Connection
from deskfarm.client.run import Run
from deskfarm.core.actions import Action
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Result
from deskfarm.protocol.leased_desktops import DesktopId, DesktopState, StepRequest
from deskfarm.tasks import LoadedTask

T = TypeVar("T")

_WAIT = {"wait": LONG_POLL_SECONDS}


class LeasedDesktop:
    """A desktop that your own loop drives, from `Farm.lease`. Use it from one thread.

    Each `reset` adds an episode to one run, on a fresh desktop. If an episode ends with no score,
    as when its desktop is lost or you take no step for `policy.timeout` seconds, the next call
    raises `EpisodeLost`, and you can `reset` again.
    """

    def __init__(self, terms: LeaseTerms, connection: Connection) -> None:
        self._terms = terms
        self._desktop = AsyncLeasedDesktop(terms, _BlockingTransport(connection))
        self.run: Run = self._desktop.run
        """The run that records the episodes. It exists from the first `reset` on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def episode(self) -> str | None:
        """The id of the latest episode."""
        return self._desktop.episode

    @property
    def tasks(self) -> Mapping[str, LoadedTask]:
        """The tasks that the spec names, by id."""
        return self._terms.load()

    def reset(
        self, task: str | LoadedTask | None = None, *, timeout: float = 1800
    ) -> tuple[DesktopView, Info]:
        """Start an episode on a fresh desktop, and return a view and `info`.

        `task` is an id or a loaded task, and may be left out if the spec names only one. An earlier
        episode that has not ended is cancelled. Raises `EpisodeLost` if the wait for a slot and the
        task's set-up take more than `timeout` seconds.
        """
        return _finish(self._desktop.reset(task, timeout=timeout))

    def save(self) -> BranchPoint:
        """Return the state that the episode has reached, for `restore`. This is not a step.

        It lasts as long as the episode's record, whether the episode goes on, ends or is given
        back. It can be pickled, and stored as JSON.
        """
        return _finish(self._desktop.save())

    def restore(self, state: BranchPoint, *, timeout: float = 1800) -> tuple[DesktopView, Info]:
        """As `reset`, but the new episode is a branch that starts from a saved state.

        The view and `info["step"]` are as they were then. Raises `EpisodeLost` if the fresh desktop
        does not come to that state.
        """
        return _finish(self._desktop.restore(state, timeout=timeout))

    def step(
        self,
        actions: Action | Sequence[Action],
        *,
        text: str = "",
        slip: str | None = None,
        context_full: str | None = None,
    ) -> tuple[DesktopView, float, bool, bool, Info]:
        """Run one action or several, and return `(view, reward, terminated, truncated, info)`.

        The reward is 0 until the episode ends, and then its score. The step and time limits set
        `truncated`. `info` has the `episode`, the `step`, and at the end the `result`. `text` is
        kept in the record.

        `slip` says what was wrong with your model's reply. With no actions, the step runs nothing,
        and counts towards `agent.max_steps` and `agent.max_slips`, as in a run. With no actions,
        `context_full` says why your prompt no longer fits, and the desktop is graded as it stands.

        An invalid action raises `BadInput`, and counts as no step. A step runs once, even if the
        connection drops and it is sent again.
        """
        return _finish(self._desktop.step(actions, text=text, slip=slip, context_full=context_full))

    def evaluate(self) -> float:
        """End the episode as if its agent had finished, and return its score.

        Grading ends the episode because no grader enters a desktop while an agent can act.
        """
        return _finish(self._desktop.evaluate())

    def observe(self) -> DesktopView:
        """Return a view with a new screenshot. This is not a step, and is not recorded."""
        return _finish(self._desktop.observe())

    def accessibility_tree(self) -> str:
        """Return the accessibility tree, in OSWorld's XML. This is not a step."""
        return _finish(self._desktop.accessibility_tree())

    def terminal(self) -> str | None:
        """Return the active terminal's text, or None if there is none. This is not a step."""
        return _finish(self._desktop.terminal())

    def download(self, path: str) -> bytes | None:
        """Return a file of up to 32 MiB, or None if there is none. This is not a step.

        It is refused with `agent.mode=gui`, where an agent can read no file by itself.
        """
        return _finish(self._desktop.download(path))

    def wait(self) -> Result:
        """Keep the desktop while the viewer drives it, and return the episode's result."""
        return _finish(self._desktop.wait())

    def close(self) -> None:
        """Give the desktop back. An episode that has not ended is cancelled, and has no score."""
        _finish(self._desktop.close())


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, because its transport blocks."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("a blocking transport has suspended")


@dataclass(frozen=True)
class _BlockingTransport:
    connection: Connection

    async def send(self, method: str, path: str, **request: Any) -> bytes:
        return self.connection.send(method, path, **request)

    async def step(self, desktop: DesktopId, request: StepRequest) -> DesktopState:
        path, body = f"{desktop.path}/steps", request.model_dump(mode="json")
        return self.connection.call(DesktopState, "POST", path, json=body, params=_WAIT)

    async def poll(self, desktop: DesktopId, known: DesktopState) -> DesktopState:
        return self.connection.call(DesktopState, "GET", desktop.path, params=_WAIT)

    async def offload(self, call: Callable[[], T]) -> T:
        return call()

    async def shield(self, work: Coroutine[Any, Any, None]) -> None:
        await work

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
