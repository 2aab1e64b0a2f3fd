"""Checks that a folder of weights is complete, and publishes it."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from deskfarm.client.connection import Connection
from deskfarm.client.files import RemoteFolder
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.core.model import explain
from deskfarm.core.names import Name
from deskfarm.core.weights import ADAPTER_CONFIG, Kind, Publication, Weights
from deskfarm.store import chunking

_INDEX = "model.safetensors.index.json"
_HEADER_BYTES = 100 * limits.MIB


def route_of(name: str) -> str:
    try:
        return f"/weights/{TypeAdapter(Name).validate_python(name)}"
    except ValidationError as error:
        raise BadInput(f"{name!r} is no name for weights: {explain(error)}") from error


def publish(
    connection: Connection, name: str, folder: Path, base: str, version: int | None
) -> Weights:
    route, kind = route_of(name), kind_of(folder)
    manifest = chunking.describe(folder)
    digest = manifest.digest
    try:
        publication = Publication(base=base, kind=kind, digest=digest, version=version)
    except ValidationError as error:
        raise BadInput(explain(error)) from error

    def try_publish() -> Weights | None:
        reply = connection.send("POST", route, json=publication.model_dump(mode="json"))
        return None if reply == b"null" else Weights.from_bytes(reply, route)

    if (weights := try_publish()) is None:
        RemoteFolder(connection, f"{route}/files/{digest}").send(folder, manifest)
        weights = try_publish()
    if weights is None:
        raise FarmFault(f"the files of {name} were withdrawn while they were being published")
    return weights


def kind_of(folder: Path) -> Kind:
    """Tell a LoRA adapter from a whole model, and refuse a folder that is incomplete.

    vLLM would only warn of a missing tensor, and go on answering with the one that it had.
    """
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if (folder / ADAPTER_CONFIG).exists():
        if (method := _read_json(folder / ADAPTER_CONFIG).get("peft_type")) != "LORA":
            raise BadInput(f"{folder / ADAPTER_CONFIG}: peft_type is {method!r}, not 'LORA'")
        _check_complete(folder / "adapter_model.safetensors")
        return "lora"
    if not (folder / "config.json").exists():
        raise BadInput(
            f"{folder} has neither {ADAPTER_CONFIG} nor config.json: give the folder that "
            "save_pretrained wrote"
        )
    for shard in _shards(folder):
        _check_complete(folder / shard)
    return "full"


def _shards(folder: Path) -> list[str]:
    if not (folder / _INDEX).exists():
        return ["model.safetensors"]
    shards = _read_json(folder / _INDEX).get("weight_map")
    if not isinstance(shards, dict) or not shards:
        raise BadInput(f"{folder / _INDEX} has no weight_map")
    return sorted(set(map(str, shards.values())))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from error
    if not isinstance(fields, dict):
        raise BadInput(f"{path} must hold a JSON object")
    return fields


def _check_complete(path: Path) -> None:
    """A safetensors file is a header's length, a JSON header, and the tensors' bytes."""
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(length, _HEADER_BYTES)))
        ends = [entry["data_offsets"][1] for key, entry in header.items() if key != "__metadata__"]
        missing = 8 + length + max(ends) - path.stat().st_size
    except OSError as error:
        raise BadInput(
            f"{path} cannot be read ({error.strerror}): weights are published as safetensors"
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is not a safetensors file with tensors in it") from error
    if missing > 0:
        raise BadInput(f"{path} lacks its last {missing:,} bytes: was it saved to the end?")
