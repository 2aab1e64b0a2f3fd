"""Checks that vLLM would serve a folder of weights whole, and publishes it."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from deskfarm.client.connection import Connection
from deskfarm.client.files import RemoteFolder
from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.core.model import explain
from deskfarm.core.names import Name
from deskfarm.core.weights import Publication, Weights
from deskfarm.inference.weights import refusals
from deskfarm.inference.weights.contents import Files, find_base, read_contents
from deskfarm.store import chunking


def route_of(name: str) -> str:
    try:
        return f"/weights/{TypeAdapter(Name).validate_python(name)}"
    except ValidationError as error:
        raise BadInput(f"{name!r} is no name for weights: {explain(error)}") from error


def publish(
    connection: Connection,
    name: str,
    folder: Path,
    *,
    base: str,
    version: int | None,
    vision_lora: bool,
) -> Weights:
    """The farm checks the files again, but only once they have been uploaded."""
    route, contents = route_of(name), read_contents(Files.on_disk(folder))
    refusals.check_alone(str(folder), contents, vision_lora=vision_lora)
    if found := find_base(base):
        refusals.check_against(str(folder), contents, found)
    manifest = chunking.describe(folder)
    digest = manifest.digest
    try:
        publication = Publication(
            base=base, kind=contents.kind, digest=digest, version=version, vision_lora=vision_lora
        )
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
