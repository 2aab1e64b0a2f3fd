"""An episode as one row of the viewer's list, and filtering and sorting rows. It does no I/O."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter
from sys import intern
from typing import Annotated, Literal

from pydantic import StringConstraints

from deskfarm.analysis.summary import first_failed, slips_of
from deskfarm.core.model import Model
from deskfarm.core.records import Result

Outcome = Literal["succeeded", "partial", "zero", "ungraded", "failed", "cancelled"]
Sort = Annotated[
    str,
    StringConstraints(pattern="^-?(task|domain|score|(cli_)?steps|slips|seconds|cost|attempts)$"),
]

DETAIL_CHARS = 240


@dataclass(frozen=True, slots=True)
class Row:
    """A row is far smaller than a `Result`, since the scheduler keeps those of a whole run."""

    id: str
    task: str
    sample: int
    domain: str
    outcome: Outcome
    score: float | None
    flagged: bool
    stop: str | None
    checkpoint: str | None
    """The first checkpoint that failed."""
    detail: str
    steps: int
    slips: int
    cli_steps: int
    attempts: int
    seconds: float
    cost: float
    branch_step: int | None = None
    """After how many steps it began, if it is a branch."""


class Selection(Model):
    """The filters and order of a list. A row must match every filter that is given."""

    q: str = ""
    """Part of the id, the task, the first failed checkpoint or the detail, in any case."""
    outcome: Outcome | None = None
    task: str | None = None
    domain: str | None = None
    stop: str | None = None
    checkpoint: str | None = None
    sort: Sort = "task"
    """The column to sort by, in descending order after a `-`."""


def outcome_of(result: Result) -> Outcome:
    if result.status != "scored":
        return result.status
    if result.is_ungraded:
        return "ungraded"
    return "succeeded" if result.succeeded else "partial" if result.score else "zero"


def row_of(result: Result) -> Row:
    checkpoint = first_failed(result)
    return Row(
        id=result.id,
        task=intern(result.task_id),
        sample=result.sample,
        domain=intern(result.domain),
        outcome=outcome_of(result),
        score=result.score,
        flagged=result.flag is not None,
        stop=result.stop_reason,
        checkpoint=checkpoint and intern(checkpoint),
        detail=_shortened(result.error or result.stop_detail or result.answer or ""),
        steps=result.step_count,
        slips=slips_of(result),
        cli_steps=result.cli_steps,
        attempts=result.attempts,
        seconds=result.seconds,
        cost=result.usage.cost + result.retry_cost,
        branch_step=result.branch.step if result.branch else None,
    )


def select(rows: Iterable[Row], selection: Selection) -> list[Row]:
    """Ties stay in the order of task and sample. Rows with no value come last in either order."""
    chosen = sorted(filter(_matcher(selection), rows), key=attrgetter("task", "sample", "id"))
    key = attrgetter(selection.sort.removeprefix("-"))
    known = (row for row in chosen if key(row) is not None)
    ordered = sorted(known, key=key, reverse=selection.sort.startswith("-"))
    return ordered + [row for row in chosen if key(row) is None]


def choices_in(rows: Collection[Row]) -> dict[str, list[str]]:
    """The values that each filter can take."""
    return {
        "domain": sorted({row.domain for row in rows}),
        "stop": sorted({row.stop or "" for row in rows}),
    }


def _matcher(selection: Selection) -> Callable[[Row], bool]:
    exact = selection.model_dump(exclude={"q", "sort"}, exclude_none=True).items()
    text = selection.q.strip().casefold()

    def matches(row: Row) -> bool:
        for name, value in exact:
            if getattr(row, name) != value:
                return False
        return (
            not text
            or text
            in (
                f"{row.id}\n{row.task}\n{row.stop or ''}\n{row.checkpoint or ''}\n{row.detail}"
            ).casefold()
        )

    return matches


def _shortened(text: str) -> str:
    """An error's subject is at its start, and its cause at its end."""
    line, half = " ".join(text.split()), DETAIL_CHARS // 2
    return line if len(line) <= DETAIL_CHARS else f"{line[:half]} … {line[-half:]}"
