"""`deskfarm report`, and the short table that ends a run."""

from argparse import Namespace
from collections.abc import Iterator, Mapping

from deskfarm.analysis.summary import BranchReport, Report, Summary, report_on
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
from deskfarm.client import Run, connect
from deskfarm.core.provenance import Provenance
from deskfarm.protocol.runs import RunInfo

SHOWN = 10
NO_MODEL = "checks the tasks and the farm. It is no model's score."
RANGES = "A range counts each such episode as 0, and as 1."


def command(args: Namespace) -> int:
    with connect() as farm:
        report(farm.run(args.run), "json" if args.json else args.format or "table", full=True)
    return 0


def report(run: Run, form: str = "table", *, full: bool = False) -> None:
    info, figures = run.info(), report_on(run.results(wait=False), run.groups())
    if form in ("json", "csv") and info.progress.stopped:
        say(stop_note(info.name, info.progress.stopped))
    if form == "json":
        broken = {"left_out": [each.model_dump() for each in info.left_out]}
        show_json(describe(info) | figures.model_dump() | info.provenance.model_dump() | broken)
    elif form == "csv":
        parts: dict[str, Mapping[str, Summary]] = {
            "all": {"": figures},
            "domain": figures.domains,
            "stop": figures.stop_reasons,
            "branches": {"": figures.branches} if figures.branches else {},
        }
        about = describe(info) | {"deviations": "\n".join(info.provenance.deviations)}
        write_csv(
            [
                {**about, "by": by, "value": value}
                | summary.model_dump(include=set(Summary.model_fields))
                for by, summaries in parts.items()
                for value, summary in summaries.items()
            ]
            + [
                {**about, "by": "tool", "value": tool} | use.model_dump()
                for tool, use in figures.tools.items()
            ]
        )
    else:
        heading = Heading(f"Run {info.name}: {policy_name(info)}, agent {info.spec.agent.label}")
        blocks: list[Block] = [heading]
        if info.regraded:
            blocks.append(
                f"This is a regrade of {info.regraded.run}, whose episodes were replayed."
            )
        if figures.episodes or not figures.branches:
            blocks += _figures(info, figures, full=full)
        if branches := figures.branches:
            blocks += [branches_note(branches), *_figures(info, branches, full=full)]
        blocks += [_broken(info)] if full else []
        blocks += _provenance(info.provenance) if full or info.provenance.deviations else []
        render(blocks, markdown=form == "markdown")


def describe(info: RunInfo) -> dict[str, object]:
    return {
        "name": info.name,
        "state": state_of(info),
        "stopped": info.progress.stopped,
        "policy": info.spec.policy.kind,
        "model": info.spec.policy.model,
        "weights": info.spec.policy.weights,
        "agent": info.spec.agent.label,
        "tasks_left_out": len(info.left_out),
    } | ({"regrade_of": info.regraded.run} if info.regraded else {})


def state_of(info: RunInfo) -> str:
    if not info.progress.finished:
        return "running"
    if info.progress.stopped:
        return "stopped"
    return "cancelled" if info.progress.cancelled else "finished"


def stop_note(run: str, cause: str) -> str:
    return f"The run {run} was stopped: {cause}. The same command resumes it."


def left_out_note(run: str, tasks: int, noun: str = "broken task") -> str:
    were = "was" if tasks == 1 else "were"
    return (
        f"{count(tasks, noun)} {were} left out of {run}, so its scores are not those of "
        f"the whole set. `deskfarm report {run}` lists each."
    )


def branches_note(branches: BranchReport) -> str:
    first, *others = branches.points
    where = f"{first} and elsewhere" if others else first
    return f"Branches from {where}. Their scores are not those of whole episodes."


def policy_name(info: RunInfo) -> str:
    policy = info.spec.policy
    if policy.weights:
        return f"{policy.model} with {policy.weights}"
    return policy.model or f"policy={policy.kind}"


def gaps(summary: Summary) -> str | None:
    """A sentence on the episodes that have no score, and so make the scores ranges."""
    counts = {name: getattr(summary, name) for name in ("failed", "cancelled", "unfinished")}
    listed = ", ".join(f"{count(n, 'episode')} {name}" for name, n in counts.items() if n)
    return f"{listed}, with no score." if listed else None


def ungraded_note(summary: Summary) -> str:
    return f"No score for {count(summary.ungraded, 'episode')}, whose task has no grader."


def scored_of(summary: Summary) -> str:
    return f"{summary.scored}/{summary.episodes}"


def _figures(info: RunInfo, figures: Report, *, full: bool) -> list[Block]:
    return [_by_domain(figures), *_notes(info, figures), *(_details(figures) if full else [])]


def _by_domain(figures: Report) -> Table:
    parts = list(figures.domains.items()) if len(figures.domains) > 1 else []
    columns = ["Domain", ">Scored", ">Success", ">Partial", ">Steps", ">Slips", ">CLI share"]
    rows = [
        [
            name or "other",
            scored_of(summary),
            ranged(summary.success_range, ".1%"),
            ranged(summary.partial_range, ".3f"),
            number(summary.mean_steps, ".1f"),
            number(summary.slip_rate, ".1%"),
            number(summary.cli_share, ".0%"),
            dollars(summary.cost),
        ]
        for name, summary in [*parts, (_all_of(figures), figures)]
    ]
    return Table([*columns, ">Cost"], rows)


def _all_of(figures: Report) -> str:
    return "branches" if isinstance(figures, BranchReport) else "all"


def _notes(info: RunInfo, figures: Report) -> Iterator[str]:
    policy = info.spec.policy
    if info.left_out:
        yield left_out_note(
            info.name, len(info.left_out), "task" if info.regraded else "broken task"
        )
    if policy.is_check:
        yield f"policy={policy.kind} {NO_MODEL}"
    elif interval := figures.success_interval:
        bounds = f"{interval.low:.1%} to {interval.high:.1%}"
        yield f"The 95% interval of success is {bounds}."
    if policy.is_model and not info.regraded:
        tokens = f"Tokens: {figures.input_tokens:,} in, {figures.output_tokens:,} out."
        is_priced = policy.prices.input or policy.prices.output
        yield tokens if is_priced else f"{tokens} Set policy.prices to see their cost."
    if figures.stop_reasons.keys() - {"done", "gave_up", "answered"}:
        reasons = ", ".join(f"{why} {part.scored}" for why, part in figures.stop_reasons.items())
        yield f"Why episodes stopped: {reasons}."
    if causes := [f"{c} {n:,}" for c, n in figures.causes.items() if policy.kind != "noop"]:
        yield f"What went wrong: {', '.join(causes)}. `deskfarm triage {info.name}` has examples."
    if figures.slips:
        lost = f"{count(figures.slips, 'step')} ({figures.slip_rate:.1%})"
        yield f"Slips: {lost} went to a reply that could not be run."
    if figures.flagged:
        yield f"{count(figures.flagged, 'episode')} scored 0 for leaving nothing gradable."
    if figures.ungraded:
        note = ungraded_note(figures)
        yield f"{note} {RANGES}" if figures.success_range else note
    if info.progress.stopped:
        yield stop_note(info.name, info.progress.stopped)
    if missing := gaps(figures):
        yield f"{missing} {RANGES}"
    for failure in figures.failures[:SHOWN]:
        others = f" and {failure.episodes - 1} more" if failure.episodes > 1 else ""
        yield f"  {failure.task_id}{others}: {one_line(failure.error, 300)}"
    if len(figures.failures) > SHOWN:
        yield f"  `deskfarm episodes {info.name}` lists the rest."


def _broken(info: RunInfo) -> Table:
    return Table(["Left out", "Why"], [[each.id, each.reason] for each in info.left_out])


def _provenance(provenance: Provenance) -> Iterator[Block]:
    digests = provenance.digests.items()
    yield Table(["Part", "Digest"], [[part, digest or "not known"] for part, digest in digests])
    yield Table(["Deviations from upstream"], [[each] for each in provenance.deviations])


def _details(figures: Report) -> Iterator[Block]:
    yield Table(
        ["Domain", "Success [95%]", "Partial [95%]", ">CLI errors", ">Switches", ">Cost a task"],
        [
            [
                name or "other",
                with_interval(part.success_range, part.success_interval, ".1%"),
                with_interval(part.partial_range, part.partial_interval, ".2f"),
                number(part.cli_error_rate, ".0%"),
                number(part.mean_switches, ".1f"),
                dollars(part.cost_per_task),
            ]
            for name, part in [*figures.domains.items(), ("all", figures)]
            if name == "all" or len(figures.domains) > 1
        ],
    )
    if len(figures.pass_at_range) > 1:
        chances = [ranged(chance, ".1%") for chance in figures.pass_at_range.values()]
        yield Table([f">pass@{k}" for k in figures.pass_at_range], [chances])
    yield Table(
        ["Stop reason", ">Scored", ">Success", ">Partial", ">Steps"],
        [
            [
                why,
                f"{p.scored:,}",
                f"{p.success_rate:.1%}",
                f"{p.partial_score:.3f}",
                f"{p.mean_steps:.1f}",
            ]
            for why, p in figures.stop_reasons.items()
        ],
    )
    yield Table(
        ["Purpose (inferred)", ">GUI steps", ">CLI steps", ">CLI share"],
        [
            [purpose, f"{uses.gui:,}", f"{uses.cli:,}", f"{uses.cli / (uses.gui + uses.cli):.0%}"]
            for purpose, uses in figures.purposes.items()
            if uses.gui or uses.cli
        ],
    )
    yield Table(
        ["Tool", ">Calls", ">Errors", ">Episodes"],
        [[t, f"{u.calls:,}", f"{u.errors:,}", f"{u.episodes:,}"] for t, u in figures.tools.items()],
    )
    yield Table(
        ["Task", "First failed checkpoint", ">Episodes"],
        [[miss.task_id, miss.checkpoint, miss.episodes] for miss in figures.first_failed[:SHOWN]],
    )
