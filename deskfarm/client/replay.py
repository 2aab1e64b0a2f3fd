"""Takes a recorded episode's steps again, on a leased desktop."""

from collections.abc import Iterator, Sequence

from deskfarm.analysis import divergence
from deskfarm.client.leased_desktop import LeasedDesktop
from deskfarm.client.recorded import find_recorded, stored_task
from deskfarm.client.run import Run
from deskfarm.core.actions import ActionRecord
from deskfarm.core.errors import BadInput
from deskfarm.core.records import Step
from deskfarm.tasks import LoadedTask

_STOPS = ("terminate", "answer")


def recorded(run: Run, episode: str, until: int | None) -> tuple[LoadedTask, list[Step]]:
    """Return an episode's task, and its first `until` steps."""
    found = find_recorded(run, episode)
    steps = found.attempt.steps
    if until is not None and not 0 <= until <= len(steps):
        raise BadInput(f"--step {until}: give 0 to {len(steps)}, for {found.id}")
    return stored_task(run, found.group), steps[:until]


def replay(desktop: LeasedDesktop, steps: Sequence[Step]) -> Iterator[str]:
    """Take the steps again, and yield a line for each command that comes out otherwise."""
    for number, step in enumerate(steps, 1):
        # An earlier stop led to the task's next phase, but the last could end the episode.
        past = [a for a in step.actions if _had_effect(a, may_stop=number < len(steps))]
        if not past:
            continue
        actions = [action.as_action() for action in past]
        view, _, terminated, truncated, info = desktop.step(actions, text=step.text)
        if terminated or truncated:
            reason = info["result"].stop_reason
            raise BadInput(f"step {number} ends the episode ({reason}): give an earlier --step")
        for before, now in zip(past, view.results, strict=False):
            if difference := divergence.of_command(before, now):
                yield f"Step {number} {difference}."


def _had_effect(action: ActionRecord, *, may_stop: bool) -> bool:
    """Whether the action did anything to the desktop."""
    is_idle = action.name == "ask" or (action.name in _STOPS and not may_stop)
    return action.refusal is None and not is_idle
