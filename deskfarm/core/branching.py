"""What a record says of how its episode went, and where a branch may start. It does no I/O."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

from deskfarm.core.errors import BadInput, StopReason
from deskfarm.core.model import differing, flatten
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Attempt, Result, Step
from deskfarm.core.spec import AgentSpec, RunSpec

_MAKES_THE_DESKTOP = {
    "desktop": {"image", "image_digest", "width", "height", "network"},
    "agent": {"interface_digest"},
}
_CUTS_A_STEP_SHORT = ("max_seconds", "desktop_broken")


def by_phase(attempt: Attempt, until: int) -> list[list[Step]]:
    """The first `until` steps, in a list for each phase up to the one that is then under way."""
    steps = attempt.steps
    # The oldest records do not number their phases.
    counted = accumulate((declared_stop(step) is not None for step in steps), initial=0)
    pairs = zip(steps, counted, strict=False)
    phases = [stops if step.phase is None else step.phase for step, stops in pairs]
    last = max([len(attempt.instructions) - 1, 0, *phases])
    current = phases[until] if until < len(steps) else last
    return [
        [step for step, its in zip(steps[:until], phases, strict=False) if its == phase]
        for phase in range(current + 1)
    ]


def declared_stop(step: Step) -> StopReason | None:
    """The stop that the step's own last action brought about, if any."""
    return step.actions[-1].stop_reason if step.actions else None


def slips_in_a_row(steps: Sequence[Step]) -> int:
    """How many of the latest steps were wholly lost to a slip."""
    return len(list(takewhile(lambda step: step.is_lost, reversed(steps))))


def agent_seconds(steps: Sequence[Step]) -> float:
    """What the steps took of `agent.max_seconds`."""
    calls = sum(call.seconds for step in steps for call in step.calls)
    return calls + sum(action.seconds for step in steps for action in step.actions)


def inferred_stop(steps: Sequence[Step], agent: AgentSpec) -> StopReason:
    """Why a phase with these steps ended. A result says so only of a scored episode's last."""
    if steps and (declared := declared_stop(steps[-1])):
        return declared
    if slips_in_a_row(steps) >= agent.max_slips:
        return "unparseable"
    if len(steps) >= agent.max_steps:
        return "max_steps"
    return "max_seconds" if agent_seconds(steps) >= agent.max_seconds else "context_full"


def check_step(
    point: BranchPoint, attempt: Attempt, result: Result | None, source: AgentSpec, new: AgentSpec
) -> None:
    """Raises `BadInput` unless the agent `new` could take another step from `point`."""
    count, where = len(attempt.steps), f"{point.episode} of {point.run}"
    if point.step > count:
        raise BadInput(f"step {point.step} is beyond the end of {where}, which has {count} steps")
    steps = by_phase(attempt, point.step)[-1]
    if steps and point.step == count and (why := _ending(steps, result, source)):
        raise BadInput(f"step {point.step} ended {where} ({why}): give an earlier step")
    if len(steps) >= new.max_steps:
        raise BadInput(
            f"the {len(steps)} steps before the branch leave it none of its limit of "
            f"{new.max_steps}: raise agent.max_steps, or give an earlier step"
        )


def _ending(steps: Sequence[Step], result: Result | None, agent: AgentSpec) -> str | None:
    """Why nothing can follow a record's last step. A higher limit on steps lets an agent go on."""
    last = steps[-1]
    if declared := declared_stop(last):
        return declared
    if result and result.stop_reason in (*_CUTS_A_STEP_SHORT, "unparseable"):
        return result.stop_reason
    is_whole = (last.actions or last.slip) and (last.screenshot or not agent.max_images)
    return None if is_whole else "it was cut short"


def check_desktop(point: BranchPoint, source: RunSpec, new: RunSpec) -> None:
    """Raises `BadInput` unless the recorded actions mean the same under the settings `new`."""
    before, after = (flatten(spec.model_dump(include=_MAKES_THE_DESKTOP)) for spec in (source, new))
    for settings, agent in ((before, source.agent), (after, new.agent)):
        settings["the agent's kernel"] = _kernel(agent)
    if differences := differing(before, after):
        raise BadInput(
            f"a branch needs the desktop and the tools of {point.run}: {'; '.join(differences)}"
        )


def _kernel(agent: AgentSpec) -> str | None:
    return "IPython" if agent.uses_ipython else "Python" if agent.mode == "code" else None
