"""The recorded attempt that a branch or a regrade starts from, as its new attempt needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from deskfarm.agents import recalling
from deskfarm.core import branching, regrading
from deskfarm.core.calls import Message, Prompt
from deskfarm.core.errors import BadInput, Unreplayable
from deskfarm.core.origins import BranchPoint, Regraded
from deskfarm.core.records import Attempt, Result, Step
from deskfarm.core.references import AttemptId
from deskfarm.core.spec import RunSpec
from deskfarm.runtime.polling import poll
from deskfarm.store.adopting import Adopter
from deskfarm.store.retrying import retry_outages
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.episode.loop import Phase, Stop

_LIVE_SECONDS = 30
"""How long the worker of a running attempt may take to show its steps."""


@dataclass(frozen=True)
class Recording:
    context: AttemptContext
    """Of the new attempt."""
    spec: RunSpec
    """Of the recorded run."""
    attempt: Attempt
    until: int
    """How many steps are replayed."""
    result: Result | None = None
    """How it ended, if it is replayed to its end for a regrade."""

    @classmethod
    def of(cls, context: AttemptContext) -> "Recording | None":
        with source_needed():
            if regraded := context.group.regraded:
                return _to_regrade(context, regraded)
            return _to_branch(context, point) if (point := context.group.branch) else None

    @property
    def is_regraded(self) -> bool:
        return self.result is not None

    @cached_property
    def phases(self) -> list[list[Step]]:
        """The steps to replay, by phase."""
        return branching.by_phase(self.attempt, self.until)

    @property
    def steps(self) -> list[Step]:
        return self.attempt.steps[: self.until]

    def goes_on_in(self, phase: Phase) -> bool:
        """Whether an agent plays in this phase."""
        return not self.is_regraded and phase.index >= len(self.phases) - 1

    def stop(self, phase: Phase) -> Stop:
        """How a phase ended that is replayed whole."""
        result, steps = self.result, self.phases[phase.index]
        if result and result.stop_reason and phase.index == len(self.phases) - 1:
            detail = None if result.flag else result.stop_detail
            return Stop(result.stop_reason, result.answer, detail)
        reason = branching.inferred_stop(steps, self.spec.agent.for_task(self.context.task))
        if reason == "context_full" and result and result.status != "scored":
            raise Unreplayable("the record does not show that the agent had come to its end")
        return Stop(reason, steps[-1].actions[-1].command if reason == "answered" else None)

    def copy(self, phase: Phase) -> list[Step]:
        """Put the phase's steps in the new attempt's record, which then owns all that they hold."""
        context, copies = self.context, []
        for step in self.phases[phase.index]:
            if not self.is_regraded:
                step = recalling.readable(step, self.spec, context.spec)
                step = step.model_copy(update={"replayed": True})
            copies.append(self._adopter.step(step).model_copy(update={"phase": phase.index}))
        context.recorder.add_recorded(copies)
        return copies

    @cached_property
    def _adopter(self) -> Adopter:
        return Adopter(self.context.blobs)

    def first_screenshot(self, phase: Phase) -> bytes:
        """The screen that the recorded agent of this phase began with."""
        blobs, steps = self.context.blobs, self.attempt.steps
        if phase.index == 0 and self.attempt.first_screenshot:
            return blobs.get(self.attempt.first_screenshot)
        # A later phase's is only in its first prompt.
        first = next((step for step in steps if step.phase == phase.index), None)
        if first and first.reply and recalling.is_same_agent(self.spec, self.context.spec):
            last = blobs.load(Message, blobs.load(Prompt, first.reply.prompt).messages[-1])
            if last.images:
                return blobs.get(last.images[-1].image)
        return phase.first_screenshot


@contextmanager
def source_needed() -> Iterator[None]:
    """The source may be deleted or damaged at any time until its steps have been copied."""
    try:
        yield
    except BadInput as error:
        raise Unreplayable(f"the record that it starts from cannot be read: {error}") from error


def _to_branch(context: AttemptContext, point: BranchPoint) -> Recording:
    archive, token = context.archive, context.cancel_token
    spec = archive.record(point.run).spec

    def stored() -> Attempt | None:
        return archive.trajectories.whole(AttemptId(point.run, point.episode, point.attempt))

    def running() -> Attempt | None:
        live = retry_outages(partial(context.live.watch, point.run, point.episode), token)
        return live if live and live.id == point.attempt and len(live.steps) >= point.step else None

    has_ended = archive.result(point.run, point.episode) is not None
    seconds = 0 if has_ended else _LIVE_SECONDS
    attempt = poll(lambda: stored() or running(), timeout=seconds, interval=0.1, sleep=token.sleep)
    if attempt is None or len(attempt.steps) < point.step:
        raise BadInput(f"{point.episode} of {point.run} was discarded, deleted or lost")
    return Recording(context, spec, attempt, point.step)


def _to_regrade(context: AttemptContext, regraded: Regraded) -> Recording:
    archive, run, episode = context.archive, regraded.run, context.lease.episode
    record = archive.record(run)
    if record.created != regraded.created:
        raise BadInput(f"{run} was deleted, and another run has its name")
    result = archive.result(run, episode)
    unplayed = Unreplayable(f"{episode} of {run} {regrading.NOT_PLAYED_OUT}")
    if result is None or not result.may_be_regraded:
        raise unplayed
    attempt = archive.trajectories.whole(AttemptId(run, episode, result.attempt or ""))
    if attempt is None:
        raise BadInput(f"{episode} of {run} was discarded")
    if not regrading.was_played_out(result, attempt, context.agent_spec):
        raise unplayed
    return Recording(context, record.spec, attempt, len(attempt.steps), result)
