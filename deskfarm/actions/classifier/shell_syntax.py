"""Parsing bash that a model wrote, with a bound on the work.

tree-sitter takes minutes over some broken scripts, and holds the interpreter's lock meanwhile. The
bounds count operations and not seconds, so a command has the same kind on every machine.
"""

import re
from collections.abc import Callable, Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())

_CHUNK_BYTES = 256
_MAX_READS = 20_000
_MAX_ROUNDS = 100
"""Each is 100 of the parser's operations. This is about 600 simple commands."""

# The grammar's scanner hands characters to C's `isdigit`, which is defined only for small ones.
_ASCII_ONLY = bytes(range(1, 128)).rjust(128, b"x").ljust(256, b"x")

_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)


def parse(source: bytes) -> Node | None:
    """The script's tree, whose offsets are those of `source`, or None if it is too much work."""
    text = source.translate(_ASCII_ONLY)
    reads = rounds = 0

    def read(offset: int, _point: object) -> bytes:
        nonlocal reads
        reads += 1
        return text[offset : offset + _CHUNK_BYTES] if reads <= _MAX_READS else b""

    def should_stop(_offset: int, _has_error: bool) -> bool:
        nonlocal rounds
        rounds += 1
        return rounds > _MAX_ROUNDS

    try:
        tree = Parser(_BASH).parse(read, progress_callback=should_stop)
    except ValueError:
        return None
    return tree.root_node if reads <= _MAX_READS else None


def walk(root: Node, skip: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(child for child in reversed(node.named_children) if not skip(child))


def unquote(word: str) -> str:
    """A word as its program receives it, if it holds no expansion."""

    def unquoted(match: re.Match[str]) -> str:
        single, double, escaped = match.groups()
        if double is not None:
            return re.sub(r'\\([\\$`"])|\\\n', r"\1", double)
        return single if escaped is None else escaped.strip("\n")

    return _QUOTED.sub(unquoted, word)
