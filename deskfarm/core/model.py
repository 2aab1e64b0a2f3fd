"""The base of everything that crosses a boundary: frozen, strict about keys, and versioned."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Protocol, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from deskfarm.core.errors import BadInput, Damaged

FORMAT_VERSION = 2
_UPGRADE = f"this deskfarm reads up to format {FORMAT_VERSION}: upgrade deskfarm"

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
"""The SHA-256 of some bytes, which is also their name in the store."""


def digest_of(data: bytes) -> Digest:
    return hashlib.sha256(data).hexdigest()


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def checked(cls, fields: object) -> Self:
        """Validate a model or a mapping, and raise `BadInput` with a message that is fit to
        show.
        """
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise BadInput(explain(error)) from error

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


def _readable(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(_UPGRADE)
    return version


FormatVersion = Annotated[int, AfterValidator(_readable)]


class Record(Model):
    """A model that is kept in the store, and so must open in every later version."""

    format_version: FormatVersion = 1
    """The format in which its kind of record last changed."""

    @classmethod
    def from_bytes(cls, data: bytes, where: str) -> Self:
        try:
            fields = json.loads(data)
            version = fields["format_version"]
            if version > FORMAT_VERSION:
                raise BadInput(f"{where} has format {version}, and {_UPGRADE}")
            return cls.model_validate(fields)
        except ValidationError as error:
            if all(each["type"] in ("extra_forbidden", "literal_error") for each in error.errors()):
                raise Damaged(
                    f"{where} is damaged, or from a later version ({explain(error)}): "
                    "upgrade deskfarm"
                ) from error
            raise Damaged(f"{where} is damaged: {explain(error)}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise Damaged(f"{where} is not a deskfarm record") from error


class _Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


def explain(error: _Invalid) -> str:
    """Put pydantic's findings on one line, each behind the key that it concerns."""
    findings = []
    for finding in error.errors():
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in finding["loc"])
        message = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            message = "unknown key"
        elif key and isinstance(finding["input"], str | int | float):
            message += f" (got {finding['input']!r:.80})"
        findings.append(f"{key.lstrip('.')}: {message}" if key else message)
    return "; ".join(findings)


def differing(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Describe each key whose value differs between two flat mappings."""
    return [
        f"{key} was {before.get(key)!r:.60}, and is now {after.get(key)!r:.60}"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested fields under dotted keys, as users write them."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_branch = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value}
    return flat
