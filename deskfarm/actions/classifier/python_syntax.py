"""Parsing Python that a model wrote, and what can be made of it where it is broken."""

import ast
import keyword
import re
import threading
import warnings
from contextlib import suppress

UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

_FILENAME = "<command>"
warnings.filterwarnings("ignore", module=_FILENAME)
# CPython 3.11 keeps the parser's depth in state that all threads share.
_PARSING = threading.Lock()

_MOST_SALVAGED = 8000
"""Characters. Each line is parsed anew."""
_TEXT = re.compile(r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?|#.*""")
# No Python takes `write('don't open it')`, and all that follows its bracket was meant as text.
_APOSTROPHE = re.compile(r"""(?<=write\()'[^'"\\]*\w'(?:s|t|d|m|re|ve|ll)\b.*""")
_F_STRING = re.compile(r"""\br?[ft]r?['"]""", re.IGNORECASE)
_DOTTED = re.compile(r"(\.?)\s*+\b([^\W\d]\w*+(?:\s*+\.\s*+[^\W\d]\w*+)*+)")


def parse_python(source: str) -> ast.Module:
    """Raises one of `UNREADABLE`."""
    with _PARSING:
        return ast.parse(source, _FILENAME)


def salvage(source: str) -> ast.Module | None:
    """The lines that parse on their own, and in place of each other line, the names in it."""
    if len(source) > _MOST_SALVAGED:
        return None
    try:
        lines = source.replace("\r", "\n").split("\n")
        return ast.Module([each for line in lines for each in _statements(line.strip())], [])
    except UNREADABLE:
        return None


def _statements(line: str) -> list[ast.stmt]:
    with suppress(SyntaxError):
        return parse_python(line).body
    first, is_joined, rest = line.partition(";")
    if is_joined and re.fullmatch(r"(import|from) [\w ,.*]+", first):
        return parse_python(first).body + _statements(rest.strip())
    line = _APOSTROPHE.sub("", line)
    code = line if _F_STRING.search(line) else _TEXT.sub(" ", line)
    names = [f"_{dot}{name}" if dot else name for dot, name in _DOTTED.findall(code)]
    if "import" in names:
        raise SyntaxError("an import that cannot be read")
    return parse_python("\n".join(n for n in names if not keyword.iskeyword(n))).body
