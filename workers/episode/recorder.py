"""Collects what happens in one attempt, so that it can be stored however the attempt ends."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from deskfarm.analysis.steps import tally
from deskfarm.core.actions import ActionRecord
from deskfarm.core.branching import agent_seconds
from deskfarm.core.calls import ModelCall, Usage
from deskfarm.core.records import Attempt, FileCensus, Step
from deskfarm.core.references import Reference
from deskfarm.core.task import Grade
from deskfarm.store.blobs import Blobs


@dataclass
class OpenStep:
    text: str = ""
    calls: list[ModelCall] = field(default_factory=list)
    actions: list[ActionRecord] = field(default_factory=list)
    screenshot: bytes | None = None
    slip: str | None = None


class Recorder:
    """The attempt's thread writes it. The heartbeat's reads `usage` and `record`."""

    def __init__(self, attempt: str, worker: str, blobs: Blobs) -> None:
        self.take_calls: Callable[[], list[ModelCall]] = list
        """Gives the model calls made since it was last asked."""
        self.setup_log = ""
        self.instructions: list[str] = []
        self.censuses: list[FileCensus] = []
        self.grade: Grade | None = None
        self.desktop_exit: str | None = None
        self.usage = Usage()
        self._id = attempt
        self._worker = worker
        self._blobs = blobs
        self._first_screenshot: Reference | None = None
        self._steps: list[Step] = []
        self._judge_calls: list[ModelCall] = []
        self._recorded_seconds = 0.0
        self._open = OpenStep()
        self._timings = defaultdict[str, float](float)
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    def begin(self, screenshot: bytes, setup_log: str) -> None:
        """Record the state that the agent starts from."""
        self.setup_log = setup_log
        self._first_screenshot = self._blobs.put_image(screenshot)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self._timings[name] += time.monotonic() - started

    @contextmanager
    def step(self, phase: int) -> Iterator[OpenStep]:
        """A step that is cut short is kept as far as it got."""
        step = self._open
        try:
            yield step
        finally:
            self._collect_calls()
            self._open = OpenStep()
            self._timings["actions"] += sum(action.seconds for action in step.actions)
            if step.calls or step.actions or step.slip:
                shot = self._blobs.put_image(step.screenshot) if step.screenshot else None
                self._steps.append(Step(**vars(step) | {"screenshot": shot}, phase=phase))

    def add_recorded(self, steps: Sequence[Step]) -> None:
        """Take over steps of another attempt. They use up the agent's time, and cost nothing."""
        self._steps += steps
        self._recorded_seconds += agent_seconds(steps)

    def keep(self, screenshot: bytes) -> Reference:
        """Store a screen that the agent saw in the middle of a step."""
        return self._blobs.put_image(screenshot)

    @property
    def steps(self) -> Sequence[Step]:
        return self._steps

    def open_reply(self) -> ModelCall | None:
        """The model's latest answer to the agent, in the step that is under way."""
        self._collect_calls()
        return Step(calls=self._open.calls).reply

    def add_judge_call(self, call: ModelCall) -> None:
        """It costs the run money, but its tokens are not the agent's."""
        self._judge_calls.append(call)
        self.usage += Usage(cost=call.usage.cost)

    def agent_seconds(self) -> float:
        """The time that the agent answers for: its calls and actions, and no wait for others."""
        self._collect_calls()
        unfinished = sum(action.seconds for action in self._open.actions)
        own = self._timings["model"] + self._timings["actions"] + unfinished
        return self._recorded_seconds + own

    @property
    def screenshots(self) -> list[Reference]:
        shots = [self._first_screenshot, *(step.screenshot for step in self._steps)]
        return list(filter(None, shots))

    @property
    def touched_desktop(self) -> bool:
        return any(action.executed for step in self._steps for action in step.actions)

    @property
    def has_called_model(self) -> bool:
        return any(step.calls for step in self._steps)

    def totals(self) -> dict[str, Any]:
        """The fields of a `Result` that sum the attempt up."""
        seconds = time.monotonic() - self._clock
        return {**tally(self._steps), "usage": self.usage, "seconds": seconds}

    def record(self, error: str | None = None, *, running: bool = False) -> Attempt:
        return Attempt(
            id=self._id,
            worker=self._worker,
            running=running,
            started=self._started,
            seconds=time.monotonic() - self._clock,
            phases=dict(self._timings),
            first_screenshot=self._first_screenshot,
            steps=list(self._steps),
            censuses=list(self.censuses),
            instructions=list(self.instructions),
            judge_calls=list(self._judge_calls),
            setup_log=self.setup_log,
            grade=self.grade,
            desktop_exit=self.desktop_exit,
            error=error,
        )

    def _collect_calls(self) -> None:
        for call in self.take_calls():
            self._open.calls.append(call)
            self._timings["model"] += call.seconds
            self.usage += call.usage
