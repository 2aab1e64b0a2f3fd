"""`deskfarm compare`, which also ends a sweep."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from deskfarm.analysis import comparison
from deskfarm.analysis.comparison import ComparedRun, Comparison, RunResults
from deskfarm.analysis.pairing import Change, Difference
from deskfarm.analysis.summary import Summary
from deskfarm.cli.document import (
    Block,
    Heading,
    Table,
    dollars,
    ranged,
    render,
    with_interval,
    write_csv,
)
from deskfarm.cli.output import count, number, one_line, say, show_json
from deskfarm.cli.report import (
    NO_MODEL,
    RANGES,
    SHOWN,
    gaps,
    left_out_note,
    scored_of,
    stop_note,
    ungraded_note,
)
from deskfarm.client import Run, connect

COULD_CHANGE = "The episodes with no score could change this verdict."


def command(args: Namespace) -> int:
    with connect() as farm:
        compare(farm.find(args.runs), "json" if args.json else args.format or "table")
    return 0


def compare(runs: Sequence[Run], form: str = "table") -> None:
    compared = comparison.compare(
        [RunResults.of(run.info(), run.groups(), run.results(wait=False)) for run in runs]
    )
    stops = [stop_note(run.name, run.stopped) for run in compared.runs if run.stopped]
    if form in ("table", "markdown"):
        render([*_blocks(compared), *stops], markdown=form == "markdown")
        return
    for stop in stops:
        say(stop)
    rows: list[dict[str, Any]] = [
        run.model_dump()
        | {"best": run.name == compared.best, "could_change": compared.could_change}
        for run in compared.runs
    ]
    if form == "json":
        for row in rows:
            show_json(row)
        return
    for difference in filter(None, (row["difference"] for row in rows)):
        for changes in ("regressed", "improved"):
            difference[changes] = " ".join(change["task_id"] for change in difference[changes])
    write_csv([row | {"deviations": "\n".join(row["deviations"])} for row in rows])


def _blocks(compared: Comparison) -> Iterator[Block]:
    runs, labels = compared.runs, _labels(compared.runs)
    varied = ", ".join(runs[0].settings) if labels[runs[0].name] != runs[0].name else "Run"
    yield Heading(f"{count(len(runs), 'run')} compared on {count(compared.tasks, 'task')}")
    yield Table(
        [varied, ">Scored", "Success [95%]", ">Partial", ">Steps", ">Slips", ">CLI share", ">Cost"],
        [
            [
                labels[run.name],
                scored_of(run.summary),
                with_interval(run.summary.success_range, run.summary.success_interval, ".1%"),
                ranged(run.summary.partial_range, ".3f"),
                number(run.summary.mean_steps, ".1f"),
                number(run.summary.slip_rate, ".1%"),
                number(run.summary.cli_share, ".0%"),
                dollars(run.summary.cost),
            ]
            for run in runs
        ],
    )
    differences = {labels[run.name]: run.difference for run in runs if run.difference}
    minus = f"Minus {labels[runs[0].name]}"
    yield Table(
        [minus, ">Paired tasks", "Success [95%]", "Partial [95%]", ">p", "Real?"],
        [
            [
                label,
                difference.tasks,
                with_interval(difference.success, difference.success_interval, "+.1%"),
                with_interval(difference.partial, difference.partial_interval, "+.2f"),
                _p(difference),
                "yes" if difference.is_real else "unproven",
            ]
            for label, difference in differences.items()
        ],
    )
    yield Table(
        [minus, "Success, all tasks", "Partial, all tasks", "Could it change?"],
        [
            [
                label,
                ranged(difference.success_range, "+.1%"),
                ranged(difference.partial_range, "+.2f"),
                "yes" if difference.could_change else "no",
            ]
            for label, difference in differences.items()
            if _has_gaps(runs)
        ],
    )
    yield _causes(runs, labels)
    yield _verdict(compared, labels)
    if compared.could_change:
        yield COULD_CHANGE
    elif _has_gaps(runs):
        yield "The episodes with no score could not change this verdict."
    for label, difference in differences.items():
        if worse := difference.regressed:
            more = f" and {len(worse) - SHOWN} more" if len(worse) > SHOWN else ""
            yield f"Regressed in {label}: {', '.join(map(_change, worse[:SHOWN]))}{more}."
    yield from _caveats(compared, labels)


def _causes(runs: Sequence[ComparedRun], labels: dict[str, str]) -> Table:
    """Each as a share of the episodes that have a score or failed, since samples may differ."""
    totals = sum((Counter(run.summary.causes) for run in runs), Counter[str]())

    def cell(summary: Summary, cause: str) -> str:
        episodes, ended = summary.causes.get(cause, 0), summary.scored + summary.failed
        return f"{episodes:,} ({episodes / ended:.0%})" if ended else "-"

    return Table(
        ["What went wrong", *(f">{labels[run.name]}" for run in runs)],
        [[cause, *(cell(run.summary, cause) for run in runs)] for cause, _ in totals.most_common()],
    )


def _has_gaps(runs: Sequence[ComparedRun]) -> bool:
    return any(gaps(run.summary) for run in runs)


def _change(change: Change) -> str:
    before, after = (ranged(span, ".2g") for span in (change.before_range, change.after_range))
    return f"{change.task_id} ({before} to {after})"


def _labels(runs: Sequence[ComparedRun]) -> dict[str, str]:
    """The settings that differ, if they are few and tell the runs apart. Otherwise the names."""
    labels = {run.name: ", ".join(map(_word, run.settings.values())) for run in runs}
    is_telling = len(set(labels.values())) == len(runs) and len(runs[0].settings) <= 3
    return labels if is_telling else {name: name for name in labels}


def _word(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else one_line(str(value), 40)


def _p(difference: Difference) -> str:
    return "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}"


def _verdict(compared: Comparison, labels: dict[str, str]) -> str:
    lead = compared.lead
    if lead is None or compared.best is None:
        return _no_winner(compared, labels)
    best, second = labels[compared.best], labels[lead.against]
    title = "Ahead so far" if compared.could_change else "Best"
    opening = f"{title}: {best}. On the {count(lead.tasks, 'task')} that both scored, it"
    if not lead.success:
        margin = with_interval(lead.partial, lead.partial_interval, "+.3f")
        return f"{opening} succeeds as often as ({second}), and leads in Partial by {margin}."
    margin = with_interval(lead.success, lead.success_interval, "+.1%")
    return f"{opening} leads the next ({second}) by {margin}, {judgement(lead)}."


def judgement(difference: Difference) -> str:
    if difference.is_real:
        return "more than chance"
    return "which is unproven" if difference.could_change else "which could be chance"


def _no_winner(compared: Comparison, labels: dict[str, str]) -> str:
    if not compared.unbeaten and any(run.summary.scored for run in compared.runs):
        return "No winner: each run trails another, on the tasks that both scored."
    if len(compared.unbeaten) < 2:
        return "Too little was scored to name a winner."
    *others, last = (f"({labels[name]})" for name in compared.unbeaten)
    return f"No winner: on their paired tasks, none of {', '.join(others)} and {last} leads."


def _caveats(compared: Comparison, labels: dict[str, str]) -> Iterator[str]:
    if left_out := [f"{run.left_out} of {run.name}'s" for run in compared.runs if run.left_out]:
        yield f"The runs' tasks differ, so this is their overlap, without {', '.join(left_out)}."
    for run in compared.runs:
        if run.tasks_left_out:
            yield left_out_note(run.name, run.tasks_left_out)
        if run.branches:
            yield f"In {labels[run.name]}: {run.branches}"
        if missing := gaps(run.summary):
            yield f"In {labels[run.name]}: {missing}"
        if run.summary.ungraded:
            yield f"In {labels[run.name]}: {ungraded_note(run.summary)}"
    if _has_gaps(compared.runs):
        yield RANGES
    for deviation in dict.fromkeys(each for run in compared.runs for each in run.deviations):
        having = [labels[run.name] for run in compared.runs if deviation in run.deviations]
        yield f"In {'each run' if len(having) == len(labels) else '; '.join(having)}: {deviation}"
    if replays := [labels[run.name] for run in compared.runs if not run.is_model]:
        which = "Each run here" if len(replays) == len(labels) else f"Each of {'; '.join(replays)}"
        yield f"{which} {NO_MODEL}"
