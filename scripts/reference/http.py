"""http.md, from the scheduler's OpenAPI schema. `PUBLIC` says which routes are public."""

import inspect
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from deskfarm.core.model import Model
from deskfarm.core.settings import Settings
from deskfarm.scheduler.api.app import create_api
from deskfarm.scheduler.services import Services
from deskfarm.store.filesystem import FolderStore

from . import python, schemas
from .markdown import code, link, prose, table
from .schemas import Schema

PUBLIC = {
    "Runs": ("/v1/runs",),
    "Blobs": ("/v1/blobs",),
    "Leased desktops": ("/v1/desktops",),
    "Approvals": ("/v1/asks",),
    "The scheduler": ("/v1/me", "/healthz"),
}
"""By section, how the public routes' paths start. The others serve our own client and viewer."""


@cache
def document() -> Schema:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=home, token="unused", users=None)
        return create_api(Services(settings, FolderStore(Path(home)))).openapi()


def routes(openapi: Schema, starts: tuple[str, ...]) -> dict[str, Schema]:
    """Each operation under a name such as `GET /v1/runs`."""
    return {
        f"{method.upper()} {path}": operation
        for path, operations in sorted(openapi["paths"].items())
        for method, operation in operations.items()
        if path.startswith(starts)
    }


def options(operation: Schema) -> list[Schema]:
    return [each for each in operation.get("parameters", ()) if each["in"] != "path"]


def body(operation: Schema) -> Schema | None:
    return _json(operation.get("requestBody", {}))


def replies(operation: Schema) -> dict[str, Schema | None]:
    """What each status of success comes with, if that is JSON."""
    statuses = operation["responses"].items()
    return {status: _json(each) for status, each in statuses if status.startswith("2")}


def _json(message: Schema) -> Schema | None:
    return message.get("content", {}).get("application/json", {}).get("schema") or None


def page() -> Iterator[str]:
    yield "# HTTP"
    yield (
        "These routes of the scheduler are public. Its other routes, which `/openapi.json` also "
        "describes, carry jobs, weights and imports for the Python client and data for the viewer, "
        "and may change in any version."
    )
    yield (
        "Every route under `/v1` needs `Authorization: Bearer TOKEN`. An error is "
        '`{"detail": "..."}`, with 400 for bad input, 401 for a wrong token, 403 for another '
        "user's run, 404, or 503 for an outage, after which the request may be sent again."
    )
    elsewhere = _described_elsewhere()
    needed: list[str] = []

    def name_object(name: str) -> str:
        if name not in elsewhere and name not in needed:
            needed.append(name)
        return elsewhere.get(name) or link(name)

    def type_of(schema: Schema) -> str:
        return schemas.type_of(schema, name_object)

    def row(name: str, schema: Schema, *, is_required: bool) -> list[str]:
        default = "required" if is_required else schemas.default_cell(schema.get("default"))
        return [code(name), type_of(schema), default, prose(schema.get("description"))]

    for title, starts in PUBLIC.items():
        yield f"## {title}"
        for route, operation in routes(document(), starts).items():
            yield from (f"### {code(route)}", prose(operation.get("description")))
            takes = f"The body is {type_of(schema)}. " if (schema := body(operation)) else ""
            gives = [
                f"{status} with {type_of(schema)}" if schema else status
                for status, schema in replies(operation).items()
            ]
            yield f"{takes}The reply is {' or '.join(gives)}."
            rows = (
                row(p["name"], p["schema"], is_required=p["required"]) for p in options(operation)
            )
            yield table(["Query parameter", "Type", "Default", "Meaning"], rows)
    yield "## Objects"
    yield "The names of these objects are only labels for this page."
    for name in needed:  # Describing one object may add others.
        schema = document()["components"]["schemas"][name]
        yield from (f"### {name}", prose(schema.get("description")))
        rows = (
            row(field, each, is_required=field in schema.get("required", ()))
            for field, each in schema["properties"].items()
        )
        yield table(["Field", "Type", "Default", "Meaning"], rows)


def _described_elsewhere() -> dict[str, str]:
    """A link for each object that has the same fields in Python."""
    links = {
        entry.thing.__name__: link(entry.name, "python.md", entry.thing.__name__)
        for entry in [*python.entries(), *python.returned()]
        if inspect.isclass(entry.thing) and issubclass(entry.thing, Model) and entry.members
    }
    return links | {"RunSpec": link("deskfarm run", "keys.md", "the keys of a run")}
