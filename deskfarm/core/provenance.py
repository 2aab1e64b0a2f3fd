"""What a reader needs in order to compare a run's scores with published ones."""

from pydantic import Field

from deskfarm.core.model import Model


class Provenance(Model):
    digests: dict[str, str | None] = Field(default_factory=dict)
    """The digests of the weights, prompt, image, graders, tasks and downloads. The first three are
    known only for published weights, built-in agents, and imported disks or sandbox images. None
    where unknown.
    """
    deviations: list[str] = Field(default_factory=list)
    """Each way in which the run differs from its benchmark's own runner."""

    def __or__(self, other: "Provenance") -> "Provenance":
        """Merge two provenances. Where both know a digest, the left one's is kept."""
        known = {part: digest for part, digest in self.digests.items() if digest}
        return Provenance(
            digests=self.digests | other.digests | known,
            deviations=list(dict.fromkeys([*self.deviations, *other.deviations])),
        )
