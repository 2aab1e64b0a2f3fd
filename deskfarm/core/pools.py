"""The model servers that a farm shares between its runs."""

import os

from pydantic import Field

from deskfarm.core.model import Model
from deskfarm.core.names import Name
from deskfarm.core.spec import BaseUrl
from deskfarm.core.weights import Kind


class Pool(Model):
    """Replicas that all serve one model."""

    name: Name
    """The pool's name in messages and metrics."""
    urls: list[BaseUrl] = Field(min_length=1)
    """The replicas' base URLs, each ending in `/v1`."""
    discover: bool = False
    """Treats every address of a URL's host as a replica, as with a headless Service."""
    key_variable: str | None = None
    """The environment variable that holds the servers' key."""
    max_images: int | None = Field(None, ge=0)
    """How many images the servers take in one prompt. A run that needs more is refused."""
    queue: int = Field(8, ge=0)
    """No episode starts while this many requests wait at each replica. 0 turns that off."""
    weights: list[Kind] = Field(default_factory=list)
    """The kinds of published weights that the pool takes. With `full`, it serves the versions of
    one name at a time.
    """

    @property
    def key(self) -> str | None:
        return os.environ.get(self.key_variable) if self.key_variable else None
