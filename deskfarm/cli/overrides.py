"""Turns KEY=VALUE as people type it into Hydra's grammar, and names the keys that are wrong.

Hydra would refuse a path with an accent or a bracket, and read `name=1e3` as a number, so the
values of text keys are quoted for it. Nor does it read JSON, so JSON is rewritten in its grammar.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from deskfarm.cli.keys import Shape
from deskfarm.core.errors import BadInput
from deskfarm.core.names import suggest
from deskfarm.core.paths import path_problem

# A quote opens a string only where a value begins: elsewhere it is an apostrophe.
_TOKEN = re.compile(r"""(?<![^\s,:\[{])("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')|.""", re.DOTALL)
_MEMBER = re.compile(r"([^=]*(?:extra_body|options|processor|prices)[^=]*)=[\w-]+:(?!//)")
_NOT_A_WORD = re.compile(r"(^|,)([-+.\d][^,]*|true|false|null|inf|nan)(,|$)", re.IGNORECASE)
"""A config's name that Hydra would read as another type."""
_QUOTE_IT = """put the whole of it in single quotes, as in 'policy.extra_body={"top_k": 20}'"""


def check_whole(overrides: Sequence[str]) -> None:
    """A shell cuts JSON that is not in quotes at its spaces, or makes a word of each member."""
    members = Counter(match[1] for match in map(_MEMBER.match, overrides) if match)
    halves = [each for each in overrides if re.fullmatch(r"[^=]+=[\[{][^\]}]*[:,]", each)]
    twice = [key for key, times in members.items() if times > 1]
    if cut := [*twice, *(half.partition("=")[0] for half in halves)]:
        raise BadInput(f"{cut[0]}: the shell has split its value: {_QUOTE_IT}")


def translate(override: str, shapes: Mapping[str, Shape], command: str, *, multirun: bool) -> str:
    key, is_assignment, value = override.partition("=")
    if not is_assignment:
        raise BadInput(f"{override!r:.200} is not KEY=VALUE")
    if not override.isascii() and override.encode(errors="replace").decode() != override:
        raise BadInput(f"{key}: the value is not valid UTF-8")
    bare = key.lstrip("+")
    if not value.strip():
        raise BadInput(f"{bare} has no value: give one after the =, or leave the key out")
    shape, is_top = shapes.get(bare), "." not in bare
    is_structure = value.lstrip().startswith(("{", "["))
    is_group = is_top and not is_structure and bare in _groups()
    if is_group and (problem := path_problem(value)) and not multirun:
        raise BadInput(f"{bare}: {problem}")
    if is_group and _NOT_A_WORD.search(value):
        value = ",".join(map(quoted, _items(value)))
    if is_group and shape == "branch":
        return f"{key}={value}"
    if (
        "@" in bare
        or bare.startswith(("hydra.", "hydra/"))
        or (key.startswith("+") and is_top and not shape)
    ):
        return override
    # A file of a group that is in no job's defaults.
    if (is_group and not shape) or (bare == "rules" and not is_structure):
        return f"+{bare}={value}"
    if not shape and not any(s == "open" and bare.startswith(f"{k}.") for k, s in shapes.items()):
        nearby = [name for name in shapes if name.endswith(f".{bare}")]
        hint = suggest(nearby[0] if nearby else bare, nearby or shapes)
        raise BadInput(
            f"{bare} is not a setting{hint or f'; `deskfarm {command} --cfg` lists them'}"
        )
    if shape in ("open", "branch") and value.lstrip().startswith("["):
        raise BadInput(f'{bare} takes an object, such as {{"NAME": VALUE}}, and not a list')
    if shape in ("text", "texts"):
        write = _text if shape == "text" else _text_list
        value = ",".join(map(write, _items(value) if multirun else [value]))
    elif bare.endswith("rules") and value.lstrip().startswith("{") and shape == "other":
        raise BadInput(f"{bare} takes a list: put [ and ] around its rules")
    elif is_structure and (shape != "other" or bare.endswith("rules") or '"' in value):
        value = ",".join(_structure(bare, item) for item in _items(value))
    return f"++{bare}={value}"


def quoted(text: str) -> str:
    return str(QuotedString(text, Quote.single).with_quotes())


def with_text_keys(value: object) -> object:
    """Hydra and YAML read a key such as a token's id as a number. In JSON, every key is text."""
    if isinstance(value, dict):
        return {str(key): with_text_keys(each) for key, each in value.items()}
    return list(map(with_text_keys, value)) if isinstance(value, list) else value


def _groups() -> Iterator[str]:
    return (entry.name for entry in files("deskfarm.conf").iterdir() if entry.is_dir())


def _items(text: str) -> list[str]:
    """Split at each comma that lies outside all quotes and brackets."""
    items, depth = [""], 0
    for token in (match[0] for match in _TOKEN.finditer(text)):
        depth = max(0, depth + (token in "[{") - (token in "]}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def _structure(key: str, text: str) -> str:
    """A list or a mapping, in JSON or in Hydra's own grammar."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        if _read_by_hydra(text) is None:
            raise BadInput(
                f"{key}: its value is not JSON ({error}): mend it, and {_QUOTE_IT}"
            ) from error
        return text
    if _read_by_hydra(written := _as_hydra(value)) != value:
        raise BadInput(
            f"{key}: Hydra cannot take one of its keys on the command line: put the value in a "
            "YAML file, and give --config-dir and --config-name"
        )
    return written


def _read_by_hydra(text: str) -> object:
    with suppress(HydraException, RecursionError):
        return with_text_keys(OverridesParser.create().parse_override(f"key={text}").value())
    return None


def _as_hydra(value: object) -> str:
    if isinstance(value, dict):
        keys = (re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", key) for key in value)
        return f"{{{','.join(map('{}:{}'.format, keys, map(_as_hydra, value.values())))}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_hydra, value))}]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def _text(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if is_quoted or value == "null":
        return value
    return quoted(value)


def _text_list(value: str) -> str:
    if value == "null":
        return value
    with suppress(ValueError, RecursionError):
        if isinstance(texts := json.loads(value), list) and all(isinstance(t, str) for t in texts):
            return _as_hydra(texts)
    inner = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    return f"[{','.join(map(_text, _items(inner)))}]"
