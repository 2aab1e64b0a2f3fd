"""Printing. Text from tasks, models and desktops stays text: never markup or a control code."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED = 200
"""The width of what goes to a file or a pipe, where a row should stay on its line."""


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _UNWRAPPED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text)), style)


def one_line(text: str, width: int) -> str:
    """A long text keeps both its ends: an error's subject is at one, and its cause at the other."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width // 2 - 3]} ... {line[-width // 2 + 2 :]}"


def say(text: object, style: str = "") -> None:
    """A remark for the user, kept off the standard output that a program may be reading."""
    console(stderr=True).print(plain(text, style), soft_wrap=True)


def show(text: object, style: str = "") -> None:
    console().print(plain(text, style), soft_wrap=True)


def show_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields), flush=True)


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column whose name starts with `>` is set to the right.

    On a narrow terminal, headings are stacked and gaps closed before any cell is broken.
    """
    screen, headings = console(), [column.lstrip(">") for column in columns]
    cells = [[cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in rows]
    widths = [max((row[n].cell_len for row in cells), default=0) for n in range(len(columns))]

    def fits() -> bool:
        heading_widths = (max(map(len, heading.split("\n"))) for heading in headings)
        return sum(map(max, widths, heading_widths)) + 2 * (len(columns) - 1) <= screen.width

    if not fits():
        headings = [
            textwrap.fill(heading, max(1, width), break_long_words=False)
            for heading, width in zip(headings, widths, strict=True)
        ]
    padding = (0, 1) if fits() else 0
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=padding
    )
    for column, heading in zip(columns, headings, strict=True):
        justify = "right" if column.startswith(">") else "left"
        table.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in cells:
        table.add_row(*row)
    screen.print(table)


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
