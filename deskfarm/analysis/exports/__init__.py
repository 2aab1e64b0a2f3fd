"""Writing a run's episodes in the formats of other tools. Each exporter streams."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from deskfarm.core.records import Attempt, Episode, Step
from deskfarm.core.references import Reference
from deskfarm.protocol.runs import RunInfo


@dataclass(frozen=True)
class Source:
    info: RunInfo
    episodes: Iterator[Episode]
    blob: Callable[[Reference], bytes]
    instruction: Callable[[Episode], str]
    attempt: Callable[[Episode], Attempt | None]
    """The attempt that the episode's result describes, if it is stored."""


def with_screens(episode: Episode) -> Iterator[tuple[Step, Reference | None]]:
    """Each step, with the screenshot that the agent had before it."""
    before = [episode.first_screenshot, *(step.screenshot for step in episode.steps)]
    return zip(episode.steps, before, strict=False)
