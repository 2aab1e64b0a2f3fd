"""Markdown that reads the same in MkDocs and on a code host."""

import html
import inspect
import re
from collections.abc import Iterable, Sequence


def code(text: object) -> str:
    """The two disagree on how a table's cell escapes `|` between backticks, but not in HTML."""
    if "|" in str(text):
        return f"<code>{html.escape(str(text), quote=False).replace('|', '&#124;')}</code>"
    return f"`{text}`"


def prose(text: str | None) -> str:
    """A docstring or a help text, in which only what is between backticks is markup."""
    parts = re.split(r"(`[^`]+`|^    .*$)", inspect.cleandoc(text or ""), flags=re.MULTILINE)
    parts[::2] = (part.replace("<", "&lt;").replace("*", r"\*") for part in parts[::2])
    return "".join(parts).strip()


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing if there are no rows. A column that is empty throughout is left out."""
    if not (cells := [[" ".join(cell.split()) for cell in row] for row in rows]):
        return ""
    used = [index for index in range(len(columns)) if any(row[index] for row in cells)]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join(f"| {' | '.join(line[index] for index in used)} |" for line in lines)


def link(heading: str, page: str = "", label: str | None = None) -> str:
    anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
    return f"[{label or heading}]({page}#{anchor})"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
