"""Puts a JSON Schema's type and default into words."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from .markdown import code, listed

Schema = dict[str, Any]

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_WORDS = {"string": "text", "boolean": "true or false", "object": "mapping", "array": "list"}


def alternatives(schema: Schema) -> list[Schema]:
    return schema.get("anyOf", [schema])


def choices(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def referenced(schema: Schema) -> Iterator[str]:
    """The names of the objects that a value of this schema is, or is a collection of."""
    for each in alternatives(schema):
        if "$ref" in each and (name := each["$ref"].rpartition("/")[2]) != "JsonValue":
            yield name
        elif element := element_of(each):
            yield from referenced(element)


def element_of(schema: Schema) -> Schema | None:
    """The schema of a list's items or of a mapping's values."""
    patterned = next(iter(schema.get("patternProperties", {}).values()), None)
    element = schema.get("items") or patterned or schema.get("additionalProperties")
    return element if isinstance(element, dict) else None


def type_of(schema: Schema, name_object: Callable[[str], str] | None = None) -> str:
    """With no `name_object`, the schema is a key's, which is null only when it is not set."""
    kinds = [each for each in alternatives(schema) if name_object or each.get("type") != "null"]
    return " or ".join(_one_type(each, name_object) for each in kinds)


def _one_type(schema: Schema, name_object: Callable[[str], str] | None) -> str:
    if "$ref" in schema:
        name = next(referenced(schema), None)
        return "JSON" if name is None else name_object(name) if name_object else "object"
    if values := choices(schema):
        return listed(map(code, values), "or")
    word = {"path": "path", "date-time": "time"}.get(schema.get("format", ""))
    word = word or _WORDS.get(kind := schema.get("type", "JSON"), kind)
    if element := element_of(schema):
        return f"{word} of {type_of(element, name_object)}"
    bounds = [f"{sign} {plain(schema[key])}" for key, sign in BOUNDS.items() if key in schema]
    return f"{word} {', '.join(bounds)}".strip().replace("<", "&lt;")


def plain(value: Any) -> str:
    """As a user would type it."""
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def default_cell(value: Any) -> str:
    return "" if value in (None, "", [], {}) else code(plain(value))
