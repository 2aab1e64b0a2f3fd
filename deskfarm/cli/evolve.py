"""How `deskfarm evolve` came out."""

from collections.abc import Iterator

from deskfarm.analysis.pairing import Difference
from deskfarm.cli.compare import COULD_CHANGE, judgement
from deskfarm.cli.document import Block, Heading, Table, dollars, ranged, render, with_interval
from deskfarm.cli.output import count, number, one_line
from deskfarm.cli.report import RANGES, gaps, scored_of
from deskfarm.evolution.evolve import EvolveSummary
from deskfarm.evolution.spending import Spent
from deskfarm.evolution.variant import Variant


def show(summary: EvolveSummary) -> None:
    render(_blocks(summary))


def _blocks(summary: EvolveSummary) -> Iterator[Block]:
    if summary.table is None:
        yield "That was a dry run: the settings and the tasks are in order."
        return
    rungs = summary.table.rungs
    yield Heading(f"{summary.name}: {count(len(summary.variants), 'variant')}")
    yield Table(
        ["Variant", "Origin", ">Validation", ">Runs", ">Tools", "Change, or fault"],
        [_variant_row(variant) for variant in summary.variants],
    )
    yield Heading("On the test tasks, which selection never saw")
    yield Table(
        ["Rung", "Binary [95%]", "Partial [95%]", ">Cost a task", ">Scored"],
        [
            [
                rung.label,
                with_interval(rung.summary.success_range, rung.summary.success_interval, ".1%"),
                with_interval(rung.summary.partial_range, rung.summary.partial_interval, ".3f"),
                dollars(rung.summary.cost_per_task),
                scored_of(rung.summary),
            ]
            for rung in rungs
        ],
    )
    yield _verdict(summary.table.gain)
    if missing := [f"In {rung.label}: {gap}" for rung in rungs if (gap := gaps(rung.summary))]:
        yield from [*missing, RANGES]
    yield f"Evolving took {_spent(summary.evolving)}. The table took {_spent(summary.testing)}."
    if summary.stopped_by:
        yield f"{summary.stopped_by} left no room for more steps. Raise it to go on."
    yield f"To use the winner: agent.interface=job:{summary.name}@{summary.winner}"


def _variant_row(variant: Variant) -> list[object]:
    note = f"{variant.status}: {variant.error}" if variant.error else variant.summary
    score, tools = number(variant.score, ".3f"), len(variant.tools) or "-"
    return [variant.id, variant.origin, score, len(variant.scores), tools, one_line(note or "", 80)]


def _verdict(gain: Difference | None) -> str:
    if gain is None:
        return "No child beat the seed on validation."
    binary = with_interval(gain.success, gain.success_interval, "+.1%")
    partial = with_interval(gain.partial, gain.partial_interval, "+.3f")
    verdict = f"Winner minus seed: partial {partial}; binary {binary}, {judgement(gain)}."
    if gain.success_range and gain.success_range.low < gain.success_range.high:
        partial, binary = ranged(gain.partial_range, "+.3f"), ranged(gain.success_range, "+.1%")
        verdict += f" That is on the {count(gain.tasks, 'task')} that both scored."
        verdict += f" On all: partial {partial}; binary {binary}."
    return f"{verdict} {COULD_CHANGE}" if gain.could_change else verdict


def _spent(spent: Spent) -> str:
    hours = f"{spent.desktop_seconds / 3600:,.2f} desktop hours"
    return f"{dollars(spent.cost)} and {hours}, in {count(spent.episodes, 'episode')}"
