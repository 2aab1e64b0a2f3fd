"""Renders training trajectories as the files that a Builder reads.

This is the only way by which an episode reaches a Builder. It copies what the agent itself read and
wrote, and nothing else: no score, checkpoint, grader's output, label or even task id.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from deskfarm.actions.reply_protocol import storable
from deskfarm.core import limits
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image
from deskfarm.core.records import Episode, Step
from deskfarm.core.references import Reference

MAX_TASKS = 200
SCREENSHOTS_PER_PARENT = 200
_FIELD_CHARS = 4_000
_TRAJECTORY_CHARS = 100_000
_WHOLE_BYTES_PER_PARENT = limits.BUNDLE_BYTES // 4
"""Even whole trajectories must fit in an errand, with a second parent's and with screenshots."""


@dataclass(frozen=True)
class Trajectory:
    instruction: str
    first_screenshot: Reference | None
    steps: Sequence[Step]

    @classmethod
    def of(cls, episode: Episode, instruction: str) -> Self:
        return cls(instruction, episode.first_screenshot, episode.steps)


def as_files(
    trajectories: Sequence[Trajectory], max_screenshots: int, *, whole: bool = False
) -> dict[str, bytes | Image]:
    """Give each trajectory a numbered folder, with at most `max_screenshots` images."""
    files: dict[str, bytes | Image] = {}
    most = min(max_screenshots, SCREENSHOTS_PER_PARENT // max(1, len(trajectories)))
    chars = _WHOLE_BYTES_PER_PARENT // max(1, len(trajectories)) if whole else _TRAJECTORY_CHARS
    for number, trajectory in enumerate(trajectories, 1):
        screenshots = _sample_screenshots(trajectory, most)
        text = _cut("\n\n".join(_paragraphs(trajectory, screenshots, whole)), chars)
        files[f"{number:03}/trajectory.md"] = storable(f"{text}\n").encode()
        for step, digest in screenshots.items():
            files[f"{number:03}/{_screenshot_name(step)}"] = Image(image=digest)
    return files


def _sample_screenshots(trajectory: Trajectory, most: int) -> dict[int, Reference]:
    """Choose evenly spaced screenshots, ending with the last. The key is the step before each."""
    taken = [trajectory.first_screenshot, *map(_last_screenshot, trajectory.steps)]
    firsts: dict[Reference, int] = {}
    for step, digest in enumerate(taken):
        if digest:
            firsts.setdefault(digest, step)
    distinct, count = list(firsts), min(most, len(firsts))
    chosen = (distinct[(n + 1) * len(distinct) // count - 1] for n in range(count))
    return {firsts[digest]: digest for digest in chosen}


def _last_screenshot(step: Step) -> Reference | None:
    requested = [image for action in step.actions for image in action.images]
    return step.screenshot or (requested[-1] if requested else None)


def _screenshot_name(step: int) -> str:
    return f"after-step-{step:03}.png" if step else "start.png"


def _paragraphs(
    trajectory: Trajectory, screenshots: Mapping[int, Reference], whole: bool
) -> Iterator[str]:
    shown: Callable[[str], str] = str if whole else _cut
    yield f"# Task\n\n{trajectory.instruction}"
    if 0 in screenshots:
        yield f"Screenshot: {_screenshot_name(0)}"
    for number, step in enumerate(trajectory.steps, 1):
        yield f"## Step {number}\n\n{_all_said(step) if whole else _cut(step.text)}".strip()
        if step.slip:
            yield f"The model was told: {step.slip}"
        for action in step.actions:
            yield from _action(action, shown)
        if number in screenshots:
            yield f"Screenshot: {_screenshot_name(number)}"


def _all_said(step: Step) -> str:
    """The reply with its reasoning, where a step's own text is one sentence."""
    reply = step.reply
    return "\n\n".join(filter(None, [reply.reasoning, reply.text])) if reply else step.text


def _action(action: ActionRecord, shown: Callable[[str], str]) -> Iterator[str]:
    yield f"```{action.name}\n{shown(action.command)}\n```"
    if printed := (action.refusal or action.output + action.stderr).strip():
        yield f"```output\n{shown(printed)}\n```"
    if action.timed_out:
        yield f"It was stopped after {action.time_limit:g} s."
    elif action.exit_code:
        yield f"It failed, with exit code {action.exit_code}."
    if action.tools:
        uses = (f"{tool} ({u.calls} calls, {u.errors} errors)" for tool, u in action.tools.items())
        yield f"Tools used: {', '.join(uses)}."


def _cut(text: str, size: int = _FIELD_CHARS) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 2]}\n[{len(text) - size:,} characters left out]\n{text[-size // 2 :]}"
