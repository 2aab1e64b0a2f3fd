"""The GIF that stands in for OSWorld's video of an episode."""

from dataclasses import dataclass, field
from pathlib import Path

from deskfarm.analysis.exports import Source, gif
from deskfarm.client import DesktopView, Run
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.records import Episode, Step
from deskfarm.runtime.files import atomic_write


@dataclass
class Recording:
    """It follows the steps itself, since a script may ask for it before the episode is stored."""

    run: Run
    episode: str
    start: DesktopView
    score: float | None = None
    _steps: list[Step] = field(default_factory=list)
    _screens: dict[Digest, bytes] = field(default_factory=dict)

    def add(self, view: DesktopView) -> None:
        self._steps.append(Step(actions=view.results, screenshot=self._kept(view), slip=view.slip))

    def write(self, path: Path) -> None:
        so_far = Episode(
            id=self.episode,
            group="recording",
            task_id="",
            sample=0,
            status="cancelled" if self.score is None else "scored",
            score=self.score,
            error="Not graded",
            first_screenshot=self._kept(self.start),
            steps=self._steps,
        )
        source = Source(
            info=self.run.info(),
            episodes=iter([so_far]),
            blob=self._screens.__getitem__,
            instruction=lambda _: self.start.instruction,
            attempt=lambda _: None,
        )
        try:
            with atomic_write(path) as draft:
                gif.write(source, draft)
        except OSError as error:
            raise BadInput(f"end_recording: {path} cannot be written: {error.strerror}") from error

    def _kept(self, view: DesktopView) -> Digest | None:
        if view.screenshot is None:
            return None
        self._screens[digest := digest_of(view.screenshot)] = view.screenshot
        return digest
