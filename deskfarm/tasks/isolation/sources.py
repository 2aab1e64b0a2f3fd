"""What can be told of a benchmark's code before a run, by reading it as text."""

import re
from pathlib import Path

_DEFINITION = re.compile(r"^[ \t]*def (\w+)\(", re.MULTILINE)


def functions_in(code: Path) -> frozenset[str]:
    """The names of the functions and methods in a module, or in those under a folder."""
    modules = [code] if code.is_file() else code.rglob("*.py")
    sources = (path.read_text(errors="replace") for path in modules)
    return frozenset(name for source in sources for name in _DEFINITION.findall(source))
