"""All that a client does with a leased desktop, written once, as coroutines.

Whatever waits goes through a `Transport`. asyncio's suspends. That of `LeasedDesktop` blocks
instead, so the same coroutines run to their end with no event loop.
"""

import secrets
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

from deskfarm.agents.actions import terminate
from deskfarm.client.connection import Connection
from deskfarm.client.files import group_of
from deskfarm.client.heartbeat import Heartbeat
from deskfarm.client.recorded import stored_task
from deskfarm.client.run import Run
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.desktop import Platform
from deskfarm.core.errors import BadInput, DeskfarmError, EpisodeLost, NotFound
from deskfarm.core.names import suggest
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Group, Result
from deskfarm.protocol.leased_desktops import DesktopId, DesktopState, StepRequest, StepResponse
from deskfarm.runtime.packages import Say
from deskfarm.tasks import LoadedTask

T = TypeVar("T")

Info = dict[str, Any]

LONG_POLL_SECONDS = 2
RELEASE_SECONDS = 30
"""How long to wait for the farm to take a desktop back. After that, `patience` sees to it."""

_TRUNCATIONS = ("max_steps", "max_seconds")
_UNKNOWN = DesktopState(phase="busy")
"""Stands for a state that may have changed, so that the next call first asks the farm."""


@dataclass(frozen=True)
class DesktopView:
    """What your loop observes after a `reset` or a `step`."""

    instruction: str
    """The task's instruction, or that of its current phase."""
    screenshot: bytes | None
    """The screen as a PNG. None with `agent.max_images=0`, or if the step broke the desktop."""
    results: list[ActionRecord]
    """The last step's actions, each with `output`, `stderr`, `exit_code` and any `refusal`."""
    size: tuple[int, int]
    """The screen's width and height in pixels."""
    platform: Platform
    """The system that the desktop runs."""
    slip: str | None
    """What to tell the model of the last step's slip, in the words that a run would use."""

    @property
    def begins_phase(self) -> bool:
        """Whether the instruction is new. Every other view has a step's results, or its slip."""
        return not self.results and not self.slip


@dataclass(frozen=True)
class LeaseTerms:
    """What a leased desktop needs of its `Farm`. `connect`, `load` and `request` may block."""

    run_name: str
    connect: Callable[[], Connection]
    load: Callable[[], Mapping[str, LoadedTask]]
    """Gives the tasks that the spec names, by id."""
    request: Callable[[LoadedTask, Group], None]
    """Has the farm start a desktop for a task, as the given group of the run."""
    heartbeat: Heartbeat
    say: Say


class Transport(Protocol):
    async def send(self, method: str, path: str, **request: Any) -> bytes:
        """As `Connection.send`."""

    async def step(self, desktop: DesktopId, request: StepRequest) -> DesktopState:
        """Post a step, and perhaps wait a little for it to end."""

    async def poll(self, desktop: DesktopId, known: DesktopState) -> DesktopState:
        """Read the state, after waiting a little for the desktop to be ready or to end."""

    async def offload(self, call: Callable[[], T]) -> T:
        """Make a call that blocks. If this is cancelled, a call that has begun goes on."""

    async def shield(self, work: Coroutine[Any, Any, None]) -> None:
        """Await work that must be done even if its caller is cancelled."""

    async def sleep(self, seconds: float) -> None: ...


class AsyncLeasedDesktop:
    """A `LeasedDesktop` for asyncio, from `AsyncFarm.lease`. Use it from one task at a time.

    Leaving its `async with` block gives the desktop back, also when the task is cancelled.
    """

    def __init__(self, terms: LeaseTerms, transport: Transport) -> None:
        self.episode: str | None = None
        """The id of the latest episode."""
        self._terms = terms
        self._transport = transport
        self._held: DesktopId | None = None
        self._state = _UNKNOWN

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @cached_property
    def run(self) -> Run:
        """The run that records the episodes, from the first `reset` on. Its calls block."""
        return Run(self._terms.connect(), self._terms.run_name)

    async def reset(
        self, task: str | LoadedTask | None = None, *, timeout: float | None = None
    ) -> tuple[DesktopView, Info]:
        """As `LeasedDesktop.reset`, but by default it waits its turn for as long as that takes."""
        loaded = task if isinstance(task, LoadedTask) else await self._task_by_id(task)
        return await self._begin(loaded, None, timeout)

    async def save(self) -> BranchPoint:
        """As `LeasedDesktop.save`."""
        return BranchPoint.model_validate_json(await self._query_live("state"))

    async def restore(
        self, state: BranchPoint, *, timeout: float | None = None
    ) -> tuple[DesktopView, Info]:
        """As `LeasedDesktop.restore`, but by default it waits its turn however long that takes."""
        if not isinstance(state, BranchPoint):
            raise BadInput("restore takes what save has returned")

        def task() -> LoadedTask:
            source = Run(self._terms.connect(), state.run)
            return stored_task(source, source.group(state.episode.rpartition(".")[0]))

        return await self._begin(await self._transport.offload(task), state, timeout)

    async def step(
        self,
        actions: Action | Sequence[Action],
        *,
        text: str = "",
        slip: str | None = None,
        context_full: str | None = None,
    ) -> tuple[DesktopView, float, bool, bool, Info]:
        """As `LeasedDesktop.step`."""
        if isinstance(actions, str):
            raise BadInput("step takes actions: use gui or bash, of deskfarm.agents.actions")
        await self._require_live()
        listed = [actions] if isinstance(actions, Action) else actions
        await self._send(actions=listed, text=text, slip=slip, context_full=context_full)
        result = await self._result()
        truncated = result is not None and result.stop_reason in _TRUNCATIONS
        terminated = result is not None and not truncated
        reward = (result and result.score) or 0.0
        return await self._view(), reward, terminated, truncated, await self._info()

    async def evaluate(self) -> float:
        """As `LeasedDesktop.evaluate`."""
        while (result := await self._result()) is None:  # A task may have several phases.
            await self._send(actions=[terminate("success")])
        assert result.score is not None
        return result.score

    async def observe(self) -> DesktopView:
        """As `LeasedDesktop.observe`."""
        self._state = _UNKNOWN
        is_live = await self._result() is None
        return await self._view(await self._query("screen") if is_live else b"")

    async def accessibility_tree(self) -> str:
        """As `LeasedDesktop.accessibility_tree`."""
        return (await self._query_live("accessibility")).decode()

    async def terminal(self) -> str | None:
        """As `LeasedDesktop.terminal`."""
        return (await self._query_live("terminal")).decode() or None

    async def download(self, path: str) -> bytes | None:
        """As `LeasedDesktop.download`."""
        try:
            return await self._query_live("file", path=path)
        except NotFound:
            self._state = _UNKNOWN  # It may be the run that is gone.
            await self._require_live()
            return None

    async def wait(self) -> Result:
        """As `LeasedDesktop.wait`."""
        while (result := await self._result()) is None:
            await self._transport.sleep(LONG_POLL_SECONDS / 4)
            self._state = _UNKNOWN
        return result

    async def close(self) -> None:
        """As `LeasedDesktop.close`."""
        desktop, self._held = self._held, None
        if desktop and self._terms.heartbeat.forget(desktop):
            await self._transport.shield(self._release(desktop, self._state))

    async def _begin(
        self, loaded: LoadedTask, branch: BranchPoint | None, timeout: float | None
    ) -> tuple[DesktopView, Info]:
        group = group_of(loaded, 1, f"{loaded.task.id}-{secrets.token_hex(4)}")
        group = group.model_copy(update={"branch": branch})
        await self.close()
        try:
            await self._request(loaded, group)
            if (await self._wait_until_ready(timeout)).phase == "starting":
                raise EpisodeLost(
                    f"{self.episode} had no desktop after {timeout:g} s: if others hold every "
                    "slot, close some, or raise concurrency"
                )
            return await self._view(), await self._info()
        except BaseException:
            if self._state.phase != "ended":  # An ended episode goes on telling why it ended.
                await self.close()
            raise

    async def _request(self, task: LoadedTask, group: Group) -> None:
        [episode] = group.episode_ids()
        self._held = desktop = DesktopId(run=self._terms.run_name, episode=episode)
        self._state, heartbeat = DesktopState(phase="starting"), self._terms.heartbeat

        def request() -> None:
            connection = self._terms.connect()
            # Kept from here on, since a request that is interrupted may have arrived.
            heartbeat.keep(desktop, self, connection)
            try:
                self._terms.request(task, group)
            except Exception:
                heartbeat.forget(desktop)
                raise
            if self._held != desktop:  # It was closed too early for the farm to know of it.
                heartbeat.give_back(desktop, connection)

        await self._transport.offload(request)
        self._require_held(desktop)
        self.episode = episode

    async def _release(self, desktop: DesktopId, state: DesktopState) -> None:
        with suppress(DeskfarmError):  # The farm reclaims it anyway.
            await self._transport.send("DELETE", desktop.path)
            # A local farm must store the episode before it stops.
            deadline = time.monotonic() + RELEASE_SECONDS
            while state.phase not in ("starting", "ended") and time.monotonic() < deadline:
                state = await self._transport.poll(desktop, state)

    @property
    def _desktop(self) -> DesktopId:
        if self._held is None:
            raise BadInput("no desktop is leased: call reset first")
        return self._held

    def _require_held(self, desktop: DesktopId) -> None:
        """Another task may close the lease, or its farm, while this one waits."""
        if self._held != desktop:
            raise EpisodeLost(f"{desktop.episode} of {desktop.run} has no score: it was closed")

    async def _task_by_id(self, task: str | None) -> LoadedTask:
        tasks = await self._transport.offload(self._terms.load)
        if task is None and len(tasks) > 1:
            raise BadInput(f"there are {len(tasks)} tasks: give the id of one")
        if task is not None and not (isinstance(task, str) and task in tasks):
            raise BadInput(f"there is no task {task!s:.200}{suggest(str(task), tasks)}")
        return tasks[task or next(iter(tasks))]

    async def _send(self, **fields: object) -> None:
        step = StepRequest.checked({"step": (await self._response()).step + 1, **fields})
        self._state = _UNKNOWN  # For the next call, if this one is interrupted or refused.
        self._state = await self._transport.step(self._desktop, step)

    async def _query(self, about: str, **params: str) -> bytes:
        """The farm answers with nothing if the desktop has ended meanwhile."""
        data = await self._transport.send("GET", f"{self._desktop.path}/{about}", params=params)
        self._state = self._state if data else _UNKNOWN
        return data

    async def _query_live(self, about: str, **params: str) -> bytes:
        await self._require_live()
        data = await self._query(about, **params)
        await self._require_live()
        return data

    async def _wait_until_ready(self, seconds: float | None = None) -> DesktopState:
        """Wait until the desktop is ready or has ended. The farm times out its own work."""
        desktop, began, reported = self._desktop, time.monotonic(), None
        while self._state.phase in ("starting", "busy"):
            if seconds is not None and time.monotonic() - began >= seconds:
                break
            state = await self._transport.poll(desktop, self._state)
            self._require_held(desktop)
            self._state = state
            if state.waiting and reported != (reported := state.waiting):
                self._terms.say(f"Waiting: {reported}")
        if self._state.phase == "ended":
            self._terms.heartbeat.forget(desktop)
        return self._state

    async def _result(self) -> Result | None:
        """The result, or None while the episode goes on. Raises `EpisodeLost` for no score."""
        state = await self._wait_until_ready()
        if state.phase != "ended" or (state.result and state.result.status == "scored"):
            return state.result
        why = (state.result.error or "it was cancelled") if state.result else "its desktop was lost"
        raise EpisodeLost(f"{self.episode} of {self._terms.run_name} has no score: {why}")

    async def _require_live(self) -> None:
        if await self._result():
            raise BadInput(f"the episode {self.episode} has ended: call reset")

    async def _response(self) -> StepResponse:
        result, response = await self._result(), self._state.sight
        if response is None:
            raise BadInput(f"{self.episode} ended before it began: {result and result.stop_detail}")
        return response

    async def _view(self, png: bytes = b"") -> DesktopView:
        seen = await self._response()
        if seen.screenshot and not png:
            png = await self._transport.send("GET", f"/blobs/{seen.screenshot}")
        return DesktopView(
            instruction=seen.instruction,
            screenshot=png or None,
            results=seen.results,
            size=(seen.width, seen.height),
            platform=seen.platform,
            slip=seen.slip,
        )

    async def _info(self) -> Info:
        step = (await self._response()).step
        return {"episode": self.episode, "step": step, "result": await self._result()}
