"""Tables and notes, for a terminal or as Markdown, and rows as CSV. Text stays text in each."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deskfarm.analysis.estimates import Interval
from deskfarm.cli.output import number, plain, show, show_table
from deskfarm.core.model import flatten


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    """A name that starts with `>` is set to the right."""
    rows: Sequence[Sequence[object]]


Block = Heading | Table | str


def render(blocks: Iterable[Block], *, markdown: bool = False) -> None:
    follows_note = False
    for block in blocks:
        if isinstance(block, Table) and not block.rows:
            continue
        if markdown:
            print(_markdown(block), end="\n\n")
            continue
        if not (follows_note and isinstance(block, str)):
            show("")
        follows_note = isinstance(block, str)
        if isinstance(block, Table):
            show_table(block.columns, block.rows)
        elif isinstance(block, Heading):
            show(block.text, "bold")
        else:
            show(block)


def write_csv(rows: Sequence[Mapping[str, Any]]) -> None:
    """Nested fields become columns with dotted names."""
    flat = [flatten(row) for row in rows]
    columns = list(dict.fromkeys(column for row in flat for column in row))
    columns = [c for c in columns if not any(other.startswith(f"{c}.") for other in columns)]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in flat)


def ranged(span: Interval | None, form: str) -> str:
    """A score, which is one number only when every episode has one."""
    if span is None:
        return "-"
    low, high = format(span.low, form), format(span.high, form)
    if span.high - span.low < 1e-9:
        return high
    return low.removesuffix("%") + (" to " if form.startswith("+") else "-") + high


def with_interval(value: float | Interval | None, interval: Interval | None, form: str) -> str:
    shown = ranged(value, form) if isinstance(value, Interval) else number(value, form)
    if interval is None:
        return shown
    return f"{shown} " + f"[{interval.low:{form}}, {interval.high:{form}}]".replace("%", "")


def dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:,.{4 if 0 < amount < 1 else 2}f}"


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}"
    if isinstance(block, str):
        return re.sub(
            r"^([-+=]|\d+(?=[.)]))", lambda m: f"&#{ord(m[0][0])};{m[0][1:]}", _escaped(block)
        )
    lines = [
        [_escaped(column.lstrip(">")) for column in block.columns],
        ["--:" if column.startswith(">") else "---" for column in block.columns],
        *([_escaped(cell) for cell in row] for row in block.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", " ".join(plain(text).plain.split()))


def _cell(value: object) -> object:
    """A spreadsheet runs a text that starts like a formula, unless a quote comes first."""
    if value is None or isinstance(value, int | float):
        return value
    text = plain(value).plain
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
