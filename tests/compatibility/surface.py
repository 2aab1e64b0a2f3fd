"""The public surface, as lines of text. `make surface` renews surface.txt.

A line is a promise, or with REQUIRES in it a demand on users. Taking a promise away is a break, and
so is a new demand on something that was already there. Any other change is an addition.
"""

import argparse
import dataclasses
import inspect
import json
import pkgutil
import re
import tempfile
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

import deskfarm.core
from deskfarm.cli import keys, main
from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.core.model import Record, flatten
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.scheduler.api.app import create_api
from deskfarm.scheduler.services import Services
from deskfarm.store.folder import FolderStore

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = (
    "deskfarm",
    "deskfarm.client",
    "deskfarm.agents",
    "deskfarm.agents.actions",
    "deskfarm.tasks",
)
REQUIRES = " REQUIRES "
_BOUNDS = re.compile(r"(exclusive)?(min|max).*|pattern|format", re.IGNORECASE)
# The viewer ships with its scheduler, so what only it reads is free to change.
_VIEWER_S = re.compile(r"/v1/browse/.*|.*/(run-infos|log/length|lineage)")


def breaks(old, new):
    gone = [f"- {line}" for line in old - new if REQUIRES not in line]
    subjects = {line.partition(": ")[0] for line in old}
    demands = (line for line in new - old if REQUIRES in line)
    return sorted(gone + [f"+ {line}" for line in demands if line.split(REQUIRES)[0] in subjects])


def stored():
    return set(SNAPSHOT.read_text().splitlines())


def current():
    return {
        *of_command(main._parser(), "command deskfarm"),
        *_of_configuration(),
        *(line for name in MODULES for line in of_module(import_module(name))),
        *of_api(_openapi()),
        *(line for kind in _records() for line in _of_model(kind, f"stored {kind.__name__}")),
    }


def of_command(parser, name):
    yield name
    positions = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb, below in action.choices.items():
                yield from of_command(below, f"{name} {verb}")
            continue
        if isinstance(action, argparse._HelpAction):
            continue
        for word in action.option_strings or [f"#{positions.index(action) + 1}"]:
            yield f"{name} {word}: takes {1 if action.nargs is None else action.nargs}"
            yield from (f"{name} {word} may be {choice}" for choice in action.choices or ())
            if action.default not in (None, False, argparse.SUPPRESS):
                yield f"{name} {word} = {action.default}"
            if action.required and action.nargs != "*":
                yield f"{name}{REQUIRES}{word}"


def _of_configuration():
    yield from (f"key {key}" for key in keys.shapes(RunSpec))
    yield from _of_model(RunSpec, "keys of run")
    for name, kind in KINDS.items():
        yield from _of_model(resolve(kind.spec), f"keys of {name}")
    yield from _of_model(Settings, "variables")
    for group in (folder for folder in files("deskfarm.conf").iterdir() if folder.is_dir()):
        names = (file.name for file in group.iterdir() if file.name.endswith(".yaml"))
        yield from (f"config {group.name}/{name}" for name in names)


def of_module(module):
    for name in module.__all__:
        thing, subject = getattr(module, name), f"python {module.__name__}.{name}"
        yield subject
        if inspect.isfunction(thing):
            yield from _of_function(thing, subject)
        elif inspect.isclass(thing):
            yield f"{subject} is {thing.__name__}"
            yield from _of_class(thing, f"class {thing.__name__}")


def _of_class(kind, name):
    yield name
    ours = [base for base in kind.__mro__ if base.__module__.startswith("deskfarm")]
    yield from (f"{name} is a {base.__name__}" for base in ours if issubclass(base, Exception))
    yield from (f"{name}{REQUIRES}{each}" for each in getattr(kind, "__abstractmethods__", ()))
    if issubclass(kind, BaseModel):
        yield from (f"{name}.{field}" for field in kind.model_fields)
        ours = [base for base in ours if base.__module__ != Record.__module__]
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(kind) if f.name[0] != "_")
    for member, value in (pair for base in ours for pair in vars(base).items()):
        if member == "__init__" and not dataclasses.is_dataclass(kind):
            assigned = re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(value))
            yield from (f"{name}.{attribute}" for attribute in assigned)
        elif not member.startswith(("_", "model_")):
            yield f"{name}.{member}"
            if inspect.isfunction(value):
                yield from _of_function(value, f"{name}.{member}")


def _of_function(function, name):
    given = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for position, each in enumerate(given, 1):
        yield f"{name}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name}) is #{position}"
        if each.default is not each.empty:
            is_plain = isinstance(each.default, str | int | float | None)
            yield f"{name}({each.name}) = {repr(each.default) if is_plain else '...'}"
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}{REQUIRES}{each.name}"


def of_api(document):
    takes, gives = _Schemas(document, "takes"), _Schemas(document, "gives")
    for path, operations in document["paths"].items():
        for method, operation in () if _VIEWER_S.fullmatch(path) else operations.items():
            yield (route := f"http {method.upper()} {path}")
            for each in (p for p in operation.get("parameters", ()) if p["in"] != "path"):
                yield from takes.lines(each["schema"], f"{route} {each['in']}:{each['name']}")
                if each["required"]:
                    yield f"{route}{REQUIRES}{each['name']}"
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from takes.lines(content["schema"], f"{route} body")
                yield f"{route}{REQUIRES}a body"
            for status, reply in operation["responses"].items():
                if status.startswith("2"):
                    schema = reply.get("content", {}).get("application/json", {}).get("schema", {})
                    yield from gives.lines(schema, f"{route} {status}")


def _of_model(model, name):
    schema = model.model_json_schema()
    document = {"$defs": {**schema.get("$defs", {}), "": schema}}
    return _Schemas(document, "takes").lines({"$ref": "#/$defs/"}, name)


class _Schemas:
    """What is taken may grow looser, and what is given may not."""

    def __init__(self, document, way):
        self._document, self._way, self._seen = document, way, set()

    def lines(self, schema, name):
        if self._way == "gives":
            yield f"{name}: {' or '.join(sorted(map(self._type, schema.get('anyOf', [schema]))))}"
        elif "default" in schema:
            yield from self._defaults(schema, name)
        for each in schema.get("anyOf", [schema]):
            yield from self._alternative(each, name)

    def _alternative(self, schema, name):
        if self._way == "takes":
            yield f"{name}: {self._type(schema)}"
            bounds = filter(_BOUNDS.fullmatch, schema)
            yield from (f"{name}{REQUIRES}{bound} {_plain(schema[bound])}" for bound in bounds)
        yield from (f"{name} may be {choice}" for choice in schema.get("enum", ()))
        if "const" in schema:
            yield f"{name} may be {schema['const']}"
        for part in ("items", "additionalProperties"):
            if isinstance(schema.get(part), dict) and schema[part]:
                yield from self.lines(schema[part], f"{name}[]")
        if "$ref" in schema and schema["$ref"] not in self._seen:
            self._seen.add(schema["$ref"])
            yield from self._object(self._target(schema))

    def _object(self, schema):
        yield (name := f"{self._way} {schema.get('title', 'JSON')}")
        for field, below in schema.get("properties", {}).items():
            yield from self.lines(below, f"{name}.{field}")
        if self._way == "takes":
            yield from (f"{name}{REQUIRES}{field}" for field in schema.get("required", ()))

    def _defaults(self, schema, name):
        """Of a nested model's, only those that are not its own."""
        default = schema["default"]
        if "$ref" not in schema or not isinstance(default, dict):
            if default is not None:
                yield f"{name} = {_plain(default)}"
            return
        own = flatten(self._own_defaults(schema))
        for key, value in flatten(default).items():
            if value != own.get(key) and value not in (None, []):
                yield f"{name}.{key} = {_plain(value)}"

    def _own_defaults(self, schema):
        return {
            key: each.get("default") for key, each in self._target(schema)["properties"].items()
        }

    def _type(self, schema):
        return (
            self._target(schema).get("title", "JSON")
            if "$ref" in schema
            else schema.get("type", "JSON")
        )

    def _target(self, schema):
        found = self._document
        for part in schema["$ref"].split("/")[1:]:
            found = found[part]
        return found


def _plain(value):
    return json.dumps(value).removesuffix(".0")


def _openapi():
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=home, token="unused")
        return create_api(Services(settings, FolderStore(Path(home)))).openapi()


def _records():
    for module in pkgutil.walk_packages(deskfarm.core.__path__, "deskfarm.core."):
        for kind in vars(import_module(module.name)).values():
            # An `Episode` and a `JobInfo` are made from records, and never stored.
            if inspect.isclass(kind) and Record in kind.__bases__:
                yield kind


if __name__ == "__main__":
    lines = current()
    if broken := breaks(stored(), lines):
        print(*broken, "These can break a program: give each its step in CHANGELOG.md.", sep="\n")
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)))
