"""Where an episode starts, if that is in another episode's record and not at its task's set-up."""

from datetime import datetime

from pydantic import Field

from deskfarm.core.model import Model
from deskfarm.core.names import EpisodeId, Name


class BranchPoint(Model):
    """The state of a recorded attempt after its first steps, from which a branch plays on."""

    run: Name
    """The run that has the record."""
    episode: EpisodeId
    """The id of the episode in that run."""
    attempt: Name
    """The id of the attempt, which no other has, even in a later run of the same name."""
    step: int = Field(ge=0)
    """How many of its steps come before the branch's own."""

    def __str__(self) -> str:
        return f"{self.episode} of {self.run} after step {self.step}"


class Regraded(Model):
    """A run whose episodes are replayed to their ends, and graded again."""

    run: Name
    created: datetime
    """When that run was made, which tells it from a later run of the same name."""
