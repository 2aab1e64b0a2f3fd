"""Reading task files, with errors that name the file and the line or the key."""

import ast
import json
import symtable
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from deskfarm.core import limits
from deskfarm.core.errors import BadInput

T = TypeVar("T")

_EXPECTED = {
    "string_type": "a string",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "float_type": "a number",
    "float_parsing": "a number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
}


def read_bytes(path: Path, limit: int = limits.BUNDLE_BYTES) -> bytes:
    try:
        if not path.is_file():
            raise BadInput(f"{path} is not a readable file")
        if path.stat().st_size > limit:
            raise BadInput(f"{path} is over the limit of {limit // limits.MIB} MiB")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    """A file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark, with LF line ends."""
    data = read_bytes(path, limits.TASK_FILE_BYTES)
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not {error.encoding.upper()}"
        raise BadInput(f"{path}: {problem}: save the file as UTF-8") from error


def read_json(path: Path, objects: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """`objects` builds each object from its keys and values, in place of `dict`."""
    try:
        return json.loads(read_text(path), object_pairs_hook=objects)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise BadInput(f"{path}: not valid JSON at {where}: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise BadInput(f"{path}: not valid JSON: {error}") from error


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise BadInput(f"{path}: not valid YAML{where}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise BadInput(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error


def read_python(path: Path) -> ast.Module:
    """A Python file's syntax tree. The file is never run."""
    return _parse_python(path, ast.parse)


def check_python(path: Path) -> None:
    """Raise `BadInput` unless a file is Python. It takes about half the time of `read_python`."""
    # It takes bytes as `compile` does, and so honours a script's own declaration of its encoding.
    _parse_python(path, lambda source: symtable.symtable(cast(str, source), path.name, "exec"))


def _parse_python(path: Path, parser: Callable[[bytes], T]) -> T:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parser(as_unix_text(read_bytes(path)))
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        raise BadInput(f"{path}: not valid Python{where}: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid Python: {error}") from error


def as_unix_text(data: bytes) -> bytes:
    """A script or other text as UTF-8 with LF line ends, which is what a desktop can run.

    It never fails, and keeps bytes that are not UTF-8: a script may declare another encoding.
    """
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")
    return text.replace("\r\n", "\n").encode(errors="surrogateescape")


def parse(kind: TypeAdapter[T], data: Any, source: Path) -> T:
    try:
        value = kind.validate_python(data)
        kind.dump_json(value)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the two findings explain each other.
        findings = error.errors()
        first = [f for f in findings if f["loc"][:-1] == findings[0]["loc"][:-1]]
        raise BadInput(f"{source}: {'; '.join(map(_describe, first[:3]))}") from error
    except ValueError as error:
        raise BadInput(f"{source}: holds text that is not valid Unicode") from error
    return value


def _describe(finding: ErrorDetails) -> str:
    location, kind = finding["loc"], finding["type"]
    if kind == "missing":
        return f'{_key(location[:-1])} has no "{location[-1]}"'
    if kind == "extra_forbidden":
        return f'{_key(location[:-1])} has an unknown key "{location[-1]}"'
    if kind == "value_error":
        return f"{_key(location)}: {finding['msg'].removeprefix('Value error, ')}"
    got = json.dumps(finding["input"], default=str)
    if kind in _EXPECTED:
        return f"{_key(location)} must be {_EXPECTED[kind]}, not {got:.60}"
    return f"{_key(location)}: {finding['msg']} (got {got:.60})"


def _key(location: tuple[int | str, ...]) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return key.lstrip(".") or "the file"
