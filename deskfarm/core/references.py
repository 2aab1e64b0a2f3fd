"""How a record names a blob: by its SHA-256, and by the attempt that holds it, if one does."""

from typing import Annotated, NamedTuple

from pydantic import StringConstraints

from deskfarm.core.model import Digest

Reference = Annotated[
    str, StringConstraints(pattern=r"^[0-9a-f]{64}((~[A-Za-z0-9][A-Za-z0-9._-]{0,120}){3})?$")
]
"""`SHA256~RUN~EPISODE~ATTEMPT` for an attempt's own blob, or `SHA256` for one that runs share."""


class AttemptId(NamedTuple):
    run: str
    episode: str
    attempt: str

    def reference(self, digest: Digest) -> Reference:
        return "~".join((digest, *self))


def digest_in(reference: Reference) -> Digest:
    """Of the bytes that were stored. An image comes back with their pixels, in other bytes."""
    return reference.partition("~")[0]


def owner_of(reference: Reference) -> AttemptId | None:
    _, *owner = reference.split("~")
    return AttemptId(*owner) if owner else None
