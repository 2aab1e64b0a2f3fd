"""Runs recorded actions again, and checks that the desktop comes to the recorded state."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Self

from deskfarm.agents.recalling import History, is_same_agent
from deskfarm.analysis import divergence
from deskfarm.core.actions import ActionRecord
from deskfarm.core.errors import DesktopBroken, Diverged, Unreplayable
from deskfarm.core.records import Step
from deskfarm.inference.recital import Recital
from deskfarm.runtime.polling import poll
from deskfarm.workers.episode import home_files
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.episode.environment import Environment, Prefix
from deskfarm.workers.episode.loop import Phase
from deskfarm.workers.episode.recording import Recording, source_needed

CATCH_UP_SECONDS = 10
"""How long a desktop may take to show what the record does."""
_LONGEST_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class Replay:
    """The start of a branch, or all of a regrade."""

    recording: Recording

    @classmethod
    def of(cls, context: AttemptContext) -> Self | None:
        """None for an episode that starts at its task's set-up. Raises `Unreplayable`."""
        recording = Recording.of(context)
        return cls(recording) if recording else None

    @property
    def prefix(self) -> Prefix | None:
        """The replay as a state that a backend may save, if it lies wholly within the desktop.

        A later phase and a kernel have a part in the worker, and a regrade is replayed only once.
        """
        recording, agent = self.recording, self.recording.spec.agent
        has_kernel = agent.mode == "code" or agent.interface_digest
        if recording.is_regraded or has_kernel or len(recording.phases) > 1 or not recording.until:
            return None

        def reach(env: Environment) -> None:
            with source_needed():
                _Rerun(env, recording).run_phase(0)

        return Prefix(key=f"{recording.attempt.id}/{recording.until}", reach=reach)

    def phases(self, env: Environment) -> Iterator[Phase]:
        """The task's phases. Each that is recorded comes with its `stop`, or with its `history`."""
        recording = self.recording
        for phase in env.phases():
            if phase.index < len(recording.phases):
                with source_needed():
                    self._catch_up(env, phase)
            elif recording.is_regraded:
                raise Unreplayable("the task now goes on to a phase that the agent never played")
            yield phase
        if phase.index < len(recording.phases) - 1 and not recording.is_regraded:
            raise Diverged(f"the task ended after phase {phase.index + 1}, and once went on")

    def _catch_up(self, env: Environment, phase: Phase) -> None:
        recording, context = self.recording, env.context
        told = recording.attempt.instructions[phase.index : phase.index + 1]
        if told not in ([], [phase.instruction]):
            raise Diverged(f"the instruction is {phase.instruction!r:.200}, unlike the record's")
        first_screenshot = recording.first_screenshot(phase)
        if phase.index == 0:
            context.recorder.begin(first_screenshot, env.setup_log)
        if self.prefix is None:
            _Rerun(env, recording).run_phase(phase.index)
        steps = recording.copy(phase)
        if context.spec.judge is None:  # Or the simulated user would call a model.
            for action in (action for step in steps for action in step.actions):
                if action.name == "ask" and action.refusal is None:
                    env.ask_user(action.command)
        if recording.goes_on_in(phase):
            is_same = is_same_agent(recording.spec, context.spec)
            phase.history = History(first_screenshot, steps, context.blobs, is_same)
        else:
            phase.stop = recording.stop(phase)


@dataclass(frozen=True)
class _Rerun:
    env: Environment
    recording: Recording

    def run_phase(self, index: int) -> None:
        """Take the desktop through one phase of the recording. Raises `Diverged`."""
        recording = self.recording
        before = sum(map(len, recording.phases[:index]))
        with self.env.context.recorder.timing("replay"):
            if index == 0:
                self._await_screen(0, None)
            for number, step in enumerate(recording.phases[index], before + 1):
                self._keep_pace(number)
                try:
                    self._await_screen(number, self._run(number, step))
                except DesktopBroken as broken:
                    if number == recording.until and self._ended_broken:
                        return
                    raise Diverged(f"step {number} broke the desktop: {broken}") from broken
            if index == len(recording.phases) - 1:
                self._await_files()

    @property
    def _ended_broken(self) -> bool:
        result = self.recording.result
        return result is not None and result.stop_reason == "desktop_broken"

    def _run(self, number: int, step: Step) -> bytes | None:
        """No rule is asked again: what was refused stays so, and the rest was allowed once."""
        screen = None
        with self._answering_tools(step):
            for action in filter(lambda action: action.has_run, step.actions):
                self.env.context.cancel_token.check()
                is_seen = action is step.actions[-1] and step.screenshot is not None
                outcome = self.env.run(action.as_action(), screenshot=is_seen)
                if difference := divergence.of_command(action, outcome.completed):
                    raise Diverged(f"step {number} {difference}")
                screen = outcome.screenshot
        return screen

    def _answering_tools(self, step: Step) -> AbstractContextManager[None]:
        if self.env.kernel is None:
            return nullcontext()
        calls = (call for call in step.calls if call.purpose == "tool")
        return self.env.kernel.policy.reciting(Recital(calls))

    def _keep_pace(self, number: int) -> None:
        """A first attempt skips the time in which the model thought. A later one does not, in case
        something in the desktop needed that time.
        """
        steps = self.recording.attempt.steps
        if self.env.context.faults and number > 1:
            seconds = _pause(steps[number - 2].actions, steps[number - 1].actions)
            self.env.context.cancel_token.sleep(min(seconds, _LONGEST_PAUSE_SECONDS))

    def _await_screen(self, number: int, first: bytes | None) -> None:
        """`first` is the screen after step `number`, if its action has already taken one."""
        attempt, blobs = self.recording.attempt, self.env.context.blobs
        references = [attempt.first_screenshot, *(step.screenshot for step in attempt.steps)]
        if (reference := references[number]) is None:
            return
        recorded, screens = blobs.get(reference), iter([first] if first else [])

        @cache
        def around() -> tuple[bytes, bytes] | None:
            before, after = references[max(0, number - 1)], [*references, None][number + 1]
            return (blobs.get(before), blobs.get(after)) if before and after else None

        def difference() -> str | None:
            return divergence.of_screen(recorded, next(screens, None) or self.env.observe(), around)

        self._await(number, difference)

    def _await_files(self) -> None:
        attempt, until = self.recording.attempt, self.recording.until
        census = next((each for each in attempt.censuses if each.step >= until), None)
        if census is None:
            return
        recorded = {path: file.digest for path, file in census.files.items() if file.step <= until}
        later = attempt.steps[until : census.step]
        may_lack = any(action.executed for step in later for action in step.actions)

        def difference() -> str | None:
            now = home_files.digests(self.env.desktop, list(recorded))
            return divergence.of_files(recorded, now, may_lack=may_lack)

        if recorded:
            self._await(until, difference)

    def _await(self, number: int, difference: Callable[[], str | None]) -> None:
        found: list[str | None] = []

        def is_same() -> bool:
            found.append(difference())
            return found[-1] is None

        sleep = self.env.context.cancel_token.sleep
        if not poll(is_same, timeout=CATCH_UP_SECONDS, interval=0.2, sleep=sleep):
            raise Diverged(f"after {f'step {number}' if number else 'the set-up'}, {found[-1]}")


def _pause(before: Sequence[ActionRecord], after: Sequence[ActionRecord]) -> float:
    """The seconds between the end of one step's actions and the start of the next one's."""
    ended: datetime | None = before[-1].at if before else None
    began = after[0].at if after else None
    return max(0, (began - ended).total_seconds() - before[-1].seconds) if began and ended else 0
