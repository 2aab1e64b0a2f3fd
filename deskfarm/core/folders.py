"""A folder of any size, as a manifest and chunks.

The files' bytes are laid end to end and cut every `chunk_bytes`. So no request or object is large,
many small files cost few requests, and one file can be read without the rest.
"""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from deskfarm.core import limits
from deskfarm.core.model import Digest, Model, Record, digest_of


def _stays_inside(path: str) -> str:
    if "\0" in path or any(part in ("", ".", "..") for part in path.split("/")):
        raise ValueError("a path must be relative, and stay inside its folder")
    return path


Inside = Annotated[str, AfterValidator(_stays_inside)]


class File(Model):
    path: Inside
    size: int = Field(ge=0)
    executable: bool = False


class Manifest(Record):
    files: list[File]
    empty_folders: list[Inside] = Field(default_factory=list)
    chunk_bytes: int = Field(ge=1, le=limits.BUNDLE_BYTES)
    chunks: list[Digest]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def digest(self) -> Digest:
        """Equal for folders of equal content."""
        return digest_of(self.to_bytes())

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if len(self.chunks) != -(-self.size // self.chunk_bytes):
            raise ValueError(f"{len(self.chunks)} chunks do not hold {self.size} bytes")
        return self
