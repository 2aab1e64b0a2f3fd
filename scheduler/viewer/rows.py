"""An episode as one row of the viewer's list, and filtering and sorting rows. It does no I/O."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from sys import intern
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from deskfarm.analysis.diagnosis import diagnosis_of
from deskfarm.analysis.summary import first_failed
from deskfarm.core import limits
from deskfarm.core.model import Model
from deskfarm.core.records import Explanation, Result
from deskfarm.core.slip_rate import slips_of

Outcome = Literal["succeeded", "partial", "zero", "ungraded", "failed", "cancelled"]
Sort = Annotated[
    str,
    StringConstraints(pattern="^-?(task|domain|score|(cli_)?steps|slips|seconds|cost|attempts)$"),
]

OUTCOME_NAMES: dict[Outcome, str] = {
    "succeeded": "Succeeded",
    "partial": "Partial",
    "zero": "Scored 0",
    "ungraded": "No grader",
    "failed": "Failed",
    "cancelled": "Cancelled",
}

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
    cause: str | None
    cause_step: int | None
    checkpoint: str | None
    """The first checkpoint that failed."""
    detail: str
    steps: int
    slips: int
    cli_steps: int
    attempts: int
    attempt: str | None
    seconds: float
    cost: float
    branch_step: int | None = None
    """After how many steps it began, if it is a branch."""


class Selection(Model):
    """The filters and order of a list. A row must match every filter that is given."""

    q: str = Field("", max_length=limits.TEXT_CHARACTERS)
    """Words that the row shows, or that one of the episode's steps has."""
    outcome: Outcome | None = None
    task: str | None = None
    domain: str | None = None
    stop: str | None = None
    cause: str | None = None
    sentence: str | None = None
    """The sentence that stands for a group of a judge's."""
    checkpoint: str | None = None
    sort: Sort = "task"
    """The column to sort by, in descending order after a `-`."""


def pattern_for(text: str) -> re.Pattern[str]:
    """`text` in any case and spacing. Pages write `gave_up` as `gave up`, so either finds both."""
    words = re.split("[ _]", " ".join(text.split()))
    return re.compile("[ _]".join(map(re.escape, words)), re.IGNORECASE)


def showing(text: str, shown: Mapping[str, str]) -> set[str]:
    """The rows whose words have `text` as a phrase, or if none does, have each of its words."""
    for patterns in ([pattern_for(text)], [*map(pattern_for, text.split())]):
        if found := {id_ for id_, words in shown.items() if all(p.search(words) for p in patterns)}:
            break
    return found


def outcome_of(result: Result) -> Outcome:
    if result.status != "scored":
        return result.status
    if result.is_ungraded:
        return "ungraded"
    return "succeeded" if result.succeeded else "partial" if result.score else "zero"


def row_of(result: Result) -> Row:
    checkpoint, diagnosis = first_failed(result), diagnosis_of(result)
    return Row(
        id=result.id,
        task=intern(result.task_id),
        sample=result.sample,
        domain=intern(result.domain),
        outcome=outcome_of(result),
        score=result.score,
        flagged=result.flag is not None,
        stop=result.stop_reason,
        cause=intern(diagnosis.cause) if diagnosis else None,
        cause_step=diagnosis.step if diagnosis else None,
        checkpoint=checkpoint and intern(checkpoint),
        detail=_shortened(result.error or result.stop_detail or result.answer or ""),
        steps=result.step_count,
        slips=slips_of(result),
        cli_steps=result.cli_steps,
        attempts=result.attempts,
        attempt=result.attempt,
        seconds=result.seconds,
        cost=result.usage.cost + result.retry_cost,
        branch_step=result.branch.step if result.branch else None,
    )


def select(rows: Iterable[Row], selection: Selection) -> list[Row]:
    """Filter by the rows' own fields, and sort.

    Ties stay in the order of task and sample. Rows with no value come last in either order.
    """
    exact = selection.model_dump(exclude={"q", "sentence", "sort"}, exclude_none=True).items()
    fitting = (row for row in rows if all(getattr(row, name) == value for name, value in exact))
    chosen = sorted(fitting, key=attrgetter("task", "sample", "id"))
    key = attrgetter(selection.sort.removeprefix("-"))
    known = (row for row in chosen if key(row) is not None)
    ordered = sorted(known, key=key, reverse=selection.sort.startswith("-"))
    return ordered + [row for row in chosen if key(row) is None]


def choices_in(rows: Collection[Row]) -> dict[str, list[str]]:
    """The values that each filter can take."""
    return {
        "domain": sorted({row.domain for row in rows}),
        "stop": sorted({row.stop or "" for row in rows}),
        "cause": sorted({row.cause or "" for row in rows}),
    }


def text_of(row: Row, explanation: Explanation | None) -> str:
    """The words that the page shows in a row, so that a search finds what a user sees."""
    ending = (row.stop, row.checkpoint and f"missed {row.checkpoint}", row.detail)
    shown = (
        row.id,
        f"{row.task} #{row.sample}",
        row.branch_step is not None and f"branch after step {row.branch_step}",
        row.domain,
        OUTCOME_NAMES[row.outcome],
        row.score is not None and f"{row.score:.2f}",
        row.flagged and "ungradable",
        f"{row.cause} at step {row.cause_step}" if row.cause_step else row.cause,
        " · ".join(filter(None, ending)),
        explanation and explanation.sentence,
    )
    return "\n".join(each for each in shown if isinstance(each, str))


def _shortened(text: str) -> str:
    """An error's subject is at its start, and its cause at its end."""
    line, half = " ".join(text.split()), DETAIL_CHARS // 2
    return line if len(line) <= DETAIL_CHARS else f"{line[:half]} … {line[-half:]}"
