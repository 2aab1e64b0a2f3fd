"""Published weights: a named line of numbered versions, all for one base model."""

import re
from datetime import datetime
from operator import not_
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field

from deskfarm.core.model import Digest, Model, Record
from deskfarm.core.names import Name, is_name

Kind = Literal["lora", "full"]

ADAPTER_CONFIG = "adapter_config.json"
"""The file by which a PEFT adapter's folder is told from a whole model's."""

BASE = 0
"""The version that every line starts from: its base model, unchanged."""

Version = Annotated[int, Field(gt=BASE, lt=10**9)]

_REF = re.compile(r"([^@]+)(?:@(0|[1-9][0-9]{0,8}))?")


class Ref(NamedTuple):
    """`NAME@VERSION`, which is pinned, or `NAME`, which means the newest."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _REF.fullmatch(text)
        if match is None or not is_name(match[1]):
            raise ValueError("write NAME or NAME@VERSION, such as tuned@3")
        return cls(match[1], None if match[2] is None else int(match[2]))

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


WeightsRef = Annotated[str, AfterValidator(lambda text: str(Ref.parse(text)))]


class WeightsLine(Record):
    """What all the versions under one name share."""

    name: Name
    owner: str
    base: str
    """The `policy.model` that they are for."""


class Publication(Model):
    """What a client offers as a version."""

    base: str = Field(min_length=1)
    kind: Kind
    digest: Digest
    version: Version | None = None
    """By default, the next."""
    vision_lora: bool = Field(False, exclude_if=not_)
    """Whether its servers apply the adapters of vision layers, which vLLM otherwise ignores."""


class Weights(Record):
    """One version. It never changes, and its number is never given to other weights."""

    name: Name
    version: Version
    kind: Kind
    base: str
    digest: Digest
    """Of its files' names and content."""
    size: int
    """Bytes."""
    created: datetime

    @property
    def ref(self) -> str:
        """As `policy.weights` takes it."""
        return str(Ref(self.name, self.version))
